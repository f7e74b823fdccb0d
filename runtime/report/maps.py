"""What a page needs to map a node's values and choices over any two variables.

All maps draw on one *pool* of states that the agent really met. A *sheet* holds what one call would
do in some of them.
"""

from collections import Counter
from typing import Any

import numpy as np

from hierarq.compiler.bytecode import NONE
from hierarq.compiler.checked import Node
from hierarq.runtime.inspection.appraisal import saliency
from hierarq.runtime.inspection.decisions import SiteView
from hierarq.runtime.inspection.situations import Situation, Situations, read
from hierarq.runtime.machine.state import Cells
from hierarq.runtime.report.census import Census
from hierarq.runtime.report.importance import importances
from hierarq.runtime.report.packing import Strings, saliency_url, shorts

MOST_COLUMNS = 128
MOST_SHEETS = 12  # for a site
POINTS = 12_000  # shared among the sites
SHEET_POINTS = 200_000  # shared among the sheets
FEWEST_POINTS = 40
SHUFFLED = 500  # situations
SALIENCIES = 6


class Maps:
    def __init__(self, census: Census, strings: Strings, pictures: Strings) -> None:
        self.census, self.subject = census, census.subject
        self.strings, self.pictures = strings, pictures
        self._numbers: dict[bytes, int] = {}
        self._pool: list[Cells] = []
        sites = max(1, len(census.situations))
        self._most = max(FEWEST_POINTS, POINTS // 4 // sites)
        self._own = {
            site: self._some(each, 4 * self._most) for site, each in census.situations.items()
        }
        met = (self._number(cells) for own in self._own.values() for _, (cells, _, _) in own)
        self._met = list(dict.fromkeys(met))
        sheets = sum(min(MOST_SHEETS, len({x for x, _ in own})) for own in self._own.values())
        self._sheet_size = max(FEWEST_POINTS, SHEET_POINTS // max(1, sheets))

    def of(self, node: Node) -> dict[str, Any]:
        program, passages = self.subject.program, self.census.tallies[node.name].passages
        sites = [
            at for at, (owner, _) in enumerate(program.sites) if owner is node and at in self._own
        ]
        if not sites:
            return {"sheets": [], "passages": [], "inputs": {}, "saliencies": []}
        busiest = max(sites, key=lambda site: len(self.census.situations[site]))
        some = Situations.of([x for _, x in self._some(self.census.situations[busiest], SHUFFLED)])
        inputs = importances(self.subject, busiest, some, self.census.random)
        return {
            "sheets": [
                sheet for site in sites for sheet in self._sheets(node, site, len(sites) > 1)
            ],
            "passages": [
                [
                    self.strings(each.call),
                    each.outcome,
                    self._number(each.start),
                    self._number(each.end),
                ]
                for each in self._some(passages, self._most)
            ],
            "inputs": dict(zip(inputs, shorts(list(inputs.values()), 3), strict=True)),
            "saliencies": [
                self.pictures(saliency_url(*each))
                for each in saliency(self.subject, busiest, some[:SALIENCIES])
            ],
        }

    def columns(self) -> list[dict[str, Any]]:
        """Comes last, when the pool is complete. A variable that never changed is left out."""
        words, found, pool = self.subject.words, [], np.array(self._pool)
        for name, term in list(words.columns.items())[:MOST_COLUMNS] if self._pool else ():
            values = read(pool, [term])[:, 0]
            if len(np.unique(values)) > 1:
                kind = {"whole": not term.type.is_real, "names": words.names_of(term.type)}
                found.append({"name": name, "values": shorts(values, 4), **kind})
        return found

    def _sheets(self, node: Node, site: int, names_line: bool) -> list[dict[str, Any]]:
        """One for each call, on all states. Calls with real arguments share one, on their own."""
        own = self._own[site]
        calls = Counter(text for text, _ in own)
        line = f", line {self.subject.program.sites[site][1].span.line}" * names_line
        if len(calls) > MOST_SHEETS or any(each.type.is_real for each in node.arguments):
            situations = [situation for _, situation in own]
            points = [self._number(cells) for cells, _, _ in situations]
            return [self._sheet(f"every call{line}", None, site, Situations.of(situations), points)]
        sheets = []
        for call in sorted(calls, key=lambda text: dict(own)[text][2][-1].tolist()):
            visited: dict[int, Situation] = {
                self._number(x[0]): x for text, x in own if text == call
            }
            others = [each for each in self._met if each not in visited]
            others = self._some(others, max(0, self._sheet_size - len(visited)))
            _, *stack = next(iter(visited.values()))
            everywhere = [*visited.values(), *((self._pool[each], *stack) for each in others)]
            situations_of_call = Situations.of(everywhere)  # type: ignore[arg-type]
            sheets.append(
                self._sheet(
                    call + line, call, site, situations_of_call, [*visited, *others], len(visited)
                )
            )
        return sheets

    def _sheet(
        self,
        label: str,
        call: str | None,
        site: int,
        situations: Situations,
        points: list[int],
        visited: int | None = None,
    ) -> dict[str, Any]:
        view = SiteView(self.subject, site, situations)
        found = view.appraisal
        is_own = np.arange(len(points)) < (len(points) if visited is None else visited)
        rows = np.flatnonzero(
            (found.best != NONE) & (is_own | (found.is_known & found.could_start))
        )
        choices = [view.name(found.best[row], row) for row in rows.tolist()]
        return {
            "label": label,
            "call": self.strings(call),
            "points": [points[row] for row in rows],
            "values": shorts(found.state_values[rows], 4),
            "choices": list(map(self.strings, choices)),
            "controls": []
            if found.controls is None
            else [shorts(x, 2) for x in found.controls[rows].T],
        }

    def _number(self, cells: Cells) -> int:
        # The first cell holds the machine's random numbers, which say nothing of the state.
        number = self._numbers.setdefault(cells[1:].tobytes(), len(self._pool))
        if number == len(self._pool):
            self._pool.append(cells)
        return number

    def _some(self, items: list[Any], most: int) -> list[Any]:
        return [items[at] for at in self.census.random.permutation(len(items))[:most]]
