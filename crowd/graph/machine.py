"""Flattens nested states into leaves, each with the settings and transitions that it inherits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .document import Node, suggest
from .guards import Guard, Test, Vocabulary, compile_guard

BLEND = 0.25  # s, where a transition names none
DEEPEST = 8
MOST_STATES = 1000
_STRUCTURE = ("initial", "states", "transitions")
_BODY_SETTINGS = ("motion", "model")
_OVERLAY_SETTINGS = ("motion", "layers", "blend", "prop")


class Transition(NamedTuple):
    guard: Guard
    target: int
    blend: float


class Leaf(NamedTuple):
    name: str  # dotted, such as "locomotion.walk"
    settings: dict[str, Node]
    transitions: list[Transition]  # those of outer states come first


@dataclass
class _State:
    name: str
    node: Node
    parent: "_State | None" = None
    settings: dict[str, Node] = field(default_factory=dict)
    transitions: list[Node] = field(default_factory=list)
    children: dict[str, "_State"] = field(default_factory=dict)

    def read(self, node: Node, settings: tuple[str, ...]) -> None:
        """A later file's settings replace an earlier one's, and its transitions go first."""
        node.only(*_STRUCTURE, *settings)
        self.settings |= {key: value for key, value in node.items() if key not in ("states", "transitions")}
        self.transitions[:0] = node.get("transitions", []).elements()
        self.read_children(node.get("states", {}), settings)

    def read_children(self, table: Node, settings: tuple[str, ...]) -> None:
        for key, node in table.items():
            if "." in key or not key or len(self.lineage()) > DEEPEST:
                node.refuse(f"needs a name without dots, and at most {DEEPEST} levels of states")
            name = f"{self.name}.{key}".lstrip(".")
            self.children.setdefault(key, _State(name, node, self)).read(node, settings)

    def lineage(self) -> list["_State"]:
        return [*(self.parent.lineage() if self.parent else []), self]

    def leaves(self) -> Iterator["_State"]:
        for child in self.children.values():
            yield from child.leaves() if child.children else [child]

    def entry(self) -> "_State":
        if not self.children:
            return self
        first = (
            self.settings["initial"].choice(self.children)
            if "initial" in self.settings
            else next(iter(self.children))
        )
        return self.children[first].entry()

    def find(self, node: Node) -> "_State":
        """A name is looked for among the state's children, then its siblings, and so on outward."""
        for scope in reversed(self.lineage()):
            found: _State | None = scope
            for part in node.text().split("."):
                found = found.children.get(part) if found else None
            if found:
                return found
        known = [name for scope in self.lineage() for name in scope.children]
        known += [leaf.name for leaf in self.lineage()[0].leaves()]
        node.refuse(f"is {node.value!r}, which is not a state; {suggest(node.value, known)}")


def _flatten(root: _State, order: list[_State], words: Vocabulary, first: int) -> list[Leaf]:
    """The leaves get the numbers from `first` on."""
    if len(order) > MOST_STATES:
        root.node.refuse(f"has {len(order)} states; the most is {MOST_STATES}")
    numbers, leaves = {state.name: first + k for k, state in enumerate(order)}, []
    for state in order:
        settings, transitions = {}, []
        for owner in state.lineage():
            settings |= owner.settings
            for node in owner.transitions:
                target = owner.find(node.only("to", "when", "blend")["to"])
                guard, blend = compile_guard(node["when"], words), node.get("blend", BLEND).number(0, 10)
                if owner is state or target not in state.lineage():  # an outer rule does not restart its goal
                    transitions.append(Transition(guard, numbers[target.entry().name], blend))
        if "motion" not in settings:
            state.node.refuse('has no motion; add one, as in motion = "idle"')
        leaves.append(Leaf(state.name, settings, transitions))
    return leaves


def _check_reached(leaves: list[Leaf], order: list[_State]) -> None:
    reached = [0]
    for index in reached:
        reached += {t.target for t in leaves[index].transitions if t.guard} - set(reached)
    for index, state in enumerate(order, len(leaves) - len(order)):
        if index not in reached:
            state.node.refuse(
                f'can never be reached; add a transition with to = "{state.name}", or remove it'
            )


def body_machine(roots: list[Node], words: Vocabulary) -> tuple[Leaf, ...]:
    root = _State("", roots[-1])
    for node in roots:
        root.read_children(node.get("states", {}), _BODY_SETTINGS)
        root.settings |= {"initial": node["initial"]} if "initial" in node else {}
    if not root.children:
        root.node.refuse("has no states; add one, as in [states.locomotion]")
    entry = root.entry()
    order = sorted(root.leaves(), key=lambda state: state is not entry)
    leaves = _flatten(root, order, words, 0)
    _check_reached(leaves, order)
    return tuple(leaves)


def overlay_machine(roots: list[Node], words: Vocabulary) -> tuple[Leaf, ...]:
    """State 0 has no overlay. Every change of overlay passes through state 1, within the tick."""
    root, names = _State("", roots[-1]), words.names["overlay"]
    for node in roots:
        root.read_children(node.get("overlays", {}), _OVERLAY_SETTINGS)
    if names[0] in root.children:
        root.children[names[0]].node.refuse("is the name for no overlay; choose another")

    def leave(overlay: int) -> Transition:
        other = [(Test("overlay", None, -1, overlay - 1),), (Test("overlay", None, overlay + 1, len(names)),)]
        return Transition(other, 1, 0.0)

    order = list(root.leaves())
    leaves = _flatten(root, order, words, 2)
    for leaf in leaves:
        leaf.transitions.insert(0, leave(names.index(leaf.name.partition(".")[0])))
    choices = [Transition([(Test("overlay", None, 0, 0),)], 0, 0.4)]
    for k, name in enumerate(names[1:], 1):
        overlay = root.children[name]
        blend = overlay.settings["blend"].number(0, 10) if "blend" in overlay.settings else 0.4
        entry = 2 + next(at for at, state in enumerate(order) if state is overlay.entry())
        choices.append(Transition([(Test("overlay", None, k, k),)], entry, blend))
    leaves[:0] = [Leaf(names[0], {}, [leave(0)]), Leaf(names[0], {}, choices)]
    _check_reached(leaves, order)
    return tuple(leaves)
