"""Whose matches to download next, when widening beyond the named players."""

from collections import Counter
from collections.abc import Iterable

from playwise.sources.bungie.matches import Match
from playwise.sources.bungie.schemas import Account


class CrawlFrontier:
    """The teammates and opponents in the matches so far."""

    def __init__(self, visited: Iterable[str]) -> None:
        self._visited = set(visited)
        self._accounts: dict[str, Account] = {}
        self._matches, self._in_full_party = Counter[str](), Counter[str]()

    def add_match(self, match: Match) -> None:
        sides = Counter(line.team for line in match.lines)
        parties = Counter((line.team, line.party) for line in match.lines)
        for line in match.lines:
            if line.account.platform > 0 and line.id not in self._visited:
                self._accounts[line.id] = line.account
                self._matches[line.id] += 1
                if line.party and parties[line.team, line.party] == sides[line.team]:
                    self._in_full_party[line.id] += 1

    def pop(self) -> Account | None:
        """The likeliest member of a regular team: who came in a full party most often, then was met most."""
        if not self._accounts:
            return None
        id = max(self._accounts, key=lambda id: (self._in_full_party[id], self._matches[id], id))
        self._visited.add(id)
        return self._accounts.pop(id)
