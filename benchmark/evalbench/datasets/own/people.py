"""Who is in a user's images, going by their names."""

import re
from collections import Counter
from collections.abc import Iterable

from evalbench.datasets.own.files import BY_FOLDER, Files
from evalbench.datasets.samples import UNKNOWN

NAME_PREFIX = "^([^_]+)_"
FIRST_NUMBER = r"^(\D*\d+)"  # case_007 of case_007_ED
SIDE_OF = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SIDE_OF |= dict.fromkeys(("val", "valid", "validation"), "val")
CAMERA_PREFIXES = {"img", "image", "dsc", "dscn", "dscf", "pxl", "photo", "screenshot"}
OUTSIDE = re.compile("^(val|test) images/")
BELOW_SPLIT = "^[^/]+/([^/]+)/"
DATE = re.compile(r"\d{2,4}([-_.])\d\d\1\d\d")
VOC_NAME = re.compile(r"20(0[7-9]|1[0-2])_\d{6}")  # the year of a challenge, and a photo's number
NUMBERED = re.compile(r"(\D*)(\d{1,18})(\D*)")


def side_of_folder(name: str) -> str | None:
    """COCO adds a year, as in val2017."""
    return SIDE_OF.get(re.sub(r"20\d\d$", "", name.casefold()))


def outside_id(side: str, name: str) -> str:
    """Of an image in a held-out folder of its own, where names may repeat the training images'."""
    return f"{side} images/{name}"


def person_of(name: str, rule: str | None) -> str | None:
    """`name` is an id. None if the rule does not say."""
    name = OUTSIDE.sub("", name)
    if rule == BY_FOLDER:
        return name.partition("/")[0] if "/" in name else None
    found = re.search(rule, name.rpartition("/")[2]) or re.search(rule, name) if rule else None
    return found[1] if found else None


def folder_rule(ids: Iterable[str]) -> str:
    """The rule for a person's folder, which may lie within those of a split."""
    return BELOW_SPLIT if all(side_of_folder(id_.partition("/")[0]) for id_ in ids) else BY_FOLDER


def guess_person(ids: Iterable[str], volumes: bool = False) -> str | None:
    """A rule that finds several people among labelled `ids`, and one for each."""
    names = list(ids)
    from_voc = all(VOC_NAME.match(name.rpartition("/")[2]) for name in names)
    by_name = [] if from_voc else [NAME_PREFIX, *[FIRST_NUMBER] * volumes]
    for rule in (by_folder := folder_rule(names), *by_name):
        people = {person_of(name, rule) for name in names}
        spellings = {str(person).casefold() for person in people}
        if None in people or all(side_of_folder(s) or s in CAMERA_PREFIXES for s in spellings):
            continue
        # A prefix that no two images share is more likely a frame's number than a person.
        if 1 < len(people) <= len(names) - (rule != by_folder and not volumes):
            return rule
    return None


class People:
    """Any name fits a pattern by chance: `frame_0000` shows nobody called "frame".

    So an unlabelled file shows a person only if that person has labels, is listed in the task, or
    is numbered as those are (51 beside 3, 4 and 37; P07 beside P01).
    """

    def __init__(self, files: Files, labelled: Iterable[str], stills: Iterable[str]) -> None:
        """`labelled` are ids, and `stills` the names of the unlabelled images."""
        self._rule, ids = files.person, list(labelled)
        self._known: dict[str, str] = {}
        for person in filter(None, (*(person_of(id_, self._rule) for id_ in ids), *files.people)):
            self._known.setdefault(_spelling(person), person)
        self._numbers = [found for p in self._known.values() if (found := NUMBERED.fullmatch(p))]
        self._forms = set(map(_form, ids))
        self._frames = Counter(person_of(name, self._rule) for name in stills)
        stated = (files.person and files.unlabelled_person) or UNKNOWN
        self.unnamed = self._known.get(_spelling(stated), stated)
        self.doubted: dict[str, None] = {}  # what stands where a person's name would

    def named(self, name: str) -> str | None:
        """The known person whom the rule finds in `name`."""
        return self._known.get(_spelling(person_of(name, self._rule) or ""))

    def in_unlabelled(self, name: str, video: bool = False, folder: str = "") -> str:
        """`name` is a path below `folder`, less its extension."""
        if not self._rule:
            return UNKNOWN
        if known := self.named(name):
            return known
        person, (*folders, stem) = person_of(name, self._rule), [folder, *name.split("/")]
        # A number on one oddly named image is more likely the frame's.
        recurs = (video or self._frames[person] > 1) and not DATE.match(stem)
        recurs |= _form(name) in self._forms
        if person and recurs and self._is_numbered_alike(person):
            return person
        for part in [stem] * video + [part for part in folders if not part.isdecimal()]:
            if known := self._known.get(_spelling(part)):
                return known
        if person:
            self.doubted[person] = None
        return self.unnamed

    def _is_numbered_alike(self, person: str) -> bool:
        if not (found := NUMBERED.fullmatch(person)):
            return False
        around, digits = (found[1].casefold(), found[3].casefold()), found[2]
        peers = [
            one[2] for one in self._numbers if (one[1].casefold(), one[3].casefold()) == around
        ]
        if digits.startswith("0"):
            return len(digits) in map(len, peers)
        return any(abs(len(digits) - len(peer)) <= 1 for peer in peers)  # a date is far longer


def _spelling(person: str) -> str:
    """Ann is ann, and P07 is p7."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", person.casefold())


def _form(name: str) -> str:
    return re.sub(r"\d+", "0", name)
