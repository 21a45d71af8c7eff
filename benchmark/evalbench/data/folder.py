"""A user's own files as a data set."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from evalbench.data.annotations import Drawing
from evalbench.data.files import BY_FOLDER, Files
from evalbench.data.images import IMAGE_SUFFIXES, read_upright
from evalbench.data.labelling import read_labels
from evalbench.data.objects import describe_objects
from evalbench.data.pairing import MAX_FILES, pair, person_of, walk
from evalbench.data.samples import UNKNOWN, Clip, Decoded, Listing, Sample
from evalbench.data.video import VIDEO_SUFFIXES, Video, is_video
from evalbench.errors import UserError
from evalbench.hashing import digest


def list_samples(name: str, files: Files, classes: tuple[str, ...]) -> Listing:
    """With `classes` the masks hold classes; without, objects."""
    pairing = pair(files)
    samples, problems = [], pairing.problems
    for image_id, image in pairing.images.items():
        mask, person = pairing.masks.get(image_id), person_of(image_id, files.person)
        if files.person and mask and not person:
            problems.append(f"{image} does not say who is in it, by person = {files.person!r}.")
        opened = (image, *([] if mask is None else [mask if isinstance(mask, Path) else mask.path]))
        group = person or (_unnamed(files) if classes else image_id)
        samples.append(Sample(image_id, group, partial(_read, image, mask, files, classes), opened))
    people, clips = {sample.group for sample in samples}, list[Clip]()
    known = {path.resolve() for path in pairing.images.values()} if files.unlabelled else set()
    for number, place in enumerate(map(Path, files.unlabelled)):
        if not place.exists():
            raise UserError(f"{place} does not exist. A task's paths start from the task file.")
        found = (
            [(place.stem, place)]
            if place.is_file()
            else walk(place, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
        )
        if not found:
            problems.append(f"{place} holds no image or video.")
        overlaps = place.resolve() in {parent for path in known for parent in path.parents}
        for stem, path in found:
            person, own_id = person_of(stem, files.person), f"unlabelled {number}/{stem}"
            if is_video(path):
                # A video's name fits most patterns by chance, so it must name a known person.
                named = person if files.person == BY_FOLDER or person in people else None
                group = named or (stem if files.person and stem in people else _unnamed(files))
                clips.append(Clip(own_id, group, Video(path), files.channels, files.video_step))
            elif not (overlaps and path.resolve() in known):
                read = partial(_read, path, None, files, classes)
                samples.append(Sample(own_id, person or _unnamed(files), read, (path,)))
    if len(samples) + sum(clip.count for clip in clips) > MAX_FILES:
        raise UserError(f"{name} has over {MAX_FILES:,} frames, the limit. Raise its video_step.")
    part = digest(asdict(files), classes)
    return Listing(name, samples, Path(files.images), part=part, clips=clips, problems=problems)


def _unnamed(files: Files) -> str:
    return (files.person and files.unlabelled_person) or UNKNOWN


def _read(
    photo: Path, mask: Path | Drawing | None, files: Files, classes: tuple[str, ...]
) -> Decoded:
    image, orientation = read_upright(photo, files)
    if mask is None:
        return Decoded(image, None)
    labels, names = read_labels(mask, files, classes, image, orientation)
    if classes:
        return Decoded(image, labels)
    objects = [one | {"class": names.get(one["id"], "")} for one in describe_objects(labels)]
    return Decoded(image, labels, {"objects": objects})
