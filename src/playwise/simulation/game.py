"""A simulated game that calls the live loop as a real one would, on a clock of its own."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise
from random import Random

import polars as pl
from threadpoolctl import threadpool_limits

from playwise.core.events import Event
from playwise.core.progress import Progress, silent
from playwise.engine.fitting import ModelSpec
from playwise.engine.live_loop import Engine
from playwise.engine.memory_storage import MemoryStorage
from playwise.engine.offers import OfferRequest
from playwise.engine.storage import Storage
from playwise.experiments.assignment import Experiment
from playwise.experiments.result import SIMULATED
from playwise.quests.recommender import Recommender
from playwise.quests.settings import QuestSettings
from playwise.simulation.players import ASPECTS, DAY, HOUR, Player, hour_to_play
from playwise.simulation.presets import Preset
from playwise.simulation.quests import catalog_table, generate_quests
from playwise.simulation.settings import SimulateSettings
from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.catalog import read_catalog

OPENING = datetime(2025, 1, 6, tzinfo=UTC)
_OFFERED = 3
"""One for each of the paper's quest givers."""


class Game:
    """A discrete-event simulation, whose clock is `seconds` since `OPENING`. A player is a generator."""

    def __init__(
        self, name: str, preset: Preset, models: QuestSettings, seed: int, storage: Storage | None = None
    ) -> None:
        self.seconds = 0
        self._preset, self._seed, self._refits = preset, seed, True
        quests = generate_quests(preset.quest_copies, Random(f"quests {seed}"))
        self._quests = {quest.id: quest for quest in quests}
        self.catalog: pl.DataFrame = catalog_table(quests)
        self._event_ids, offer_ids = map("e{}".format, count(1)), map("o{}".format, count(1))
        self.engine = Engine(
            storage or MemoryStorage(),
            ModelSpec.of("random", base=models),
            roles=InputSettings(aspects=ASPECTS),
            seed=seed,
            chances=False,  # No simulated player reads them.
            clock=self.now,
            new_id=offer_ids.__next__,
        )
        self.engine.storage.put_quests(read_catalog(self.catalog, ReadOptions()))
        self.experiment = self.engine.start(Experiment.of({"id": SIMULATED + name, "arms": preset.arms}))

    def now(self) -> datetime:
        return OPENING + timedelta(seconds=self.seconds)

    def serve_only(self, fitted: Recommender) -> None:
        """Serve the arm of this model with a fit from elsewhere, and refit no arm during the run."""
        self.engine.refit()
        models = dict(self.engine.models)
        for key, spec in self.engine.specs().items():
            if spec.model == fitted.name:
                models[key] = replace(
                    models[key], version=f"{key}-{OPENING:%Y%m%dT%H%M%S.000}", recommender=fitted
                )
        self.engine.serve(models, self.engine.default)
        self._refits = False

    def run(self, settings: SimulateSettings, follow_days: int, progress: Progress = silent) -> None:
        """Let everyone arrive, and play on until the noon after the last arrivals' day `follow_days`."""
        # Sums round differently on other numbers of threads. One pick that flips changes what every arm's
        # next fit learns from, so a seed would give another run on a machine with more cores.
        with threadpool_limits(1, user_api="blas"):
            self._run(settings, follow_days, progress)

    def _run(self, settings: SimulateSettings, follow_days: int, progress: Progress) -> None:
        rng, players = Random(f"arrivals {self._seed}"), self._preset.players_per_arm * len(self._preset.arms)
        arrivals = sorted(
            rng.randrange(settings.arrival_days) * DAY + hour_to_play(rng) for _ in range(players)
        )
        queue = [
            (time, number, self._life(number))
            for number, time in enumerate(arrivals, self._preset.first_player)
        ]
        end = (settings.arrival_days + follow_days) * DAY + 12 * HOUR
        ticks = [*range(0, end, round(settings.refit_hours * HOUR)), end]
        for done, (start, stop) in enumerate(pairwise(ticks)):
            progress("Simulating, from refit to refit", done, len(ticks) - 1)
            if self._refits and queue and queue[0][0] < stop:  # One that would serve nobody is left out.
                self.seconds = start
                # A live game would serve on, but a comparison with a broken arm would mislead.
                for error in self.engine.refit().errors.values():
                    raise error
            while queue and queue[0][0] < stop:
                self.seconds, number, life = heapq.heappop(queue)
                if (later := next(life, None)) is not None:
                    heapq.heappush(queue, (later, number, life))
        self.seconds = end

    def _life(self, number: int) -> Iterator[int]:
        """One player's play. It yields the time until which they are busy or away."""
        player_id, player = (
            f"p{number:05}",
            Player(Random(f"player {self._seed} {number}"), self._preset.temperament),
        )
        while True:
            yield from self._session(player_id, player)
            if (later := player.next_session(self.seconds)) is None:
                return
            yield later

    def _session(self, player_id: str, player: Player) -> Iterator[int]:
        engine, assignment = self.engine, self.engine.assign(player_id)
        assert assignment is not None, "The experiment takes all traffic."
        login = Event(
            event_id=next(self._event_ids),
            player_id=player_id,
            type="activity",
            time=self.now(),
            experiment_id=assignment.experiment_id,
            arm=assignment.arm,
        )
        engine.record([login])
        request = OfferRequest(player_id=player_id, k=_OFFERED, player_level=player.level)
        while (offer := engine.offer(request)).picks:
            attempt = player.attempt(player.choose([self._quests[pick.quest_id] for pick in offer.picks]))
            yield self.seconds + attempt.seconds
            ended = Event(
                event_id=next(self._event_ids),
                player_id=player_id,
                quest_id=attempt.quest.id,
                time=self.now(),
                outcome=attempt.outcome,
                player_level=attempt.level,
                offer_id=offer.offer_id,
                experiment_id=offer.experiment_id,
                arm=offer.arm,
                aspects=attempt.aspects,
            )
            engine.record([ended])
            if not player.plays_on():
                return
            request = OfferRequest(player_id=player_id, k=_OFFERED, player_level=player.level)
