"""Which of PlayFab's built-in events show that a player was there, going by its event reference.

Rules, scheduled tasks and support staff can cause most of them: a grant, a statistic, a tag or a script.
So the few that need a player are listed. A player who causes one of the others has logged in too.
"""

import polars as pl

_OWN_NAMESPACES = r"^(com\.)?playfab(\.|$)"
_NEED_A_PLAYER = (
    "logged_in$|^player_(created|added_title|device_info|linked_account|registered_push)|^player_ad_"
    "|purchase|receipt_validation|redeemed|consumed_item|^player_(joined|left)_lobby|^player_matched"
    "|^matchmaking_user_ticket_completed|^client_(focus|session)"
)
_NEVER_A_PLAYER = (
    "^sent_(email|push_notification)$|^(email|push_notification)_sent$|^player_triggered_action_"
    "|^player_(banned|ranked_on_leaderboard_version|(entered|left|exited)_segment|(rule|action)_executed"
    "|tag_(added|removed)|password_reset_link_sent|data_exported|statistic_deleted|removed_title"
    "|reported_as_abusive)$"
)
"""For an export that lacks the namespace, where a game's own events cannot be told from PlayFab's."""


def by_server(namespace: pl.Expr, name: pl.Expr) -> pl.Expr:
    is_built_in = namespace.str.contains(_OWN_NAMESPACES).fill_null(False)
    return (is_built_in & ~name.str.contains(_NEED_A_PLAYER)) | name.str.contains(_NEVER_A_PLAYER)
