"""The data sets that the suite can read, and where they are. Imports nothing heavy."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evalbench.errors import MissingDataError, UserError, unknown
from evalbench.files import cache_folder

if TYPE_CHECKING:
    from evalbench.datasets.samples import Listing

SYNTHETIC = "synthetic"
ACDC_FILE = (  # patients 101 to 150 are the challenge's own test set, which the tasks do not use
    r"(?i)patient(?P<patient>(?!000)0\d\d|100)_frame(?P<frame>\d\d)"
    r"(?:(?P<mask>_gt)?\.nii(?:\.gz)?|(?:_slice_(?P<slice>\d{1,4}))?\.h5)"
)


@dataclass(frozen=True)
class Source:
    name: str
    summary: str
    terms: str
    obtain: str
    layout: str
    reader: str  # module with `list_samples(folder)`
    generator: str  # module with `list_samples(name)`
    marker: str  # a glob that finds its root within an archive
    companion: str | None = None  # a glob for files that belong in its root, wherever they lie
    members: str | None = None  # or a pattern for the names of all its files, wherever they lie
    usual_folder: str | None = None  # its root's published name, preferred to any other
    lookalikes: tuple[str, ...] = ()  # folders that have its layout and other images
    url: str | None = None  # only where no terms must be agreed to first
    checksum: str | None = None
    file_list: str | None = None  # in installing/: names and checksums, if `url` is their folder

    @property
    def folder(self) -> Path:
        return data_root() / self.name

    def locate(self, data: str | None) -> Path | None:
        """The folder that `--data` means, or None for generated data."""
        if data is not None and data.lower() == SYNTHETIC:
            return None
        folder = Path(os.path.expanduser(data)) if data else self.folder  # noqa: PTH111
        if not has_content(folder):
            state = "is empty" if folder.is_dir() else "is not a folder"
            raise MissingDataError(
                f"No {self.name} data: {folder} {state}.\n"
                f"Get it: {self.obtain}\n"
                f"Put it in that folder ({self.layout}), as `evalbench data add {self.name} PATH` "
                "does, or point to it with --data DIR.\n"
                "To try the same protocol on generated data, add --data synthetic.",
                self.name,
            )
        return folder / self.name if (folder / self.name).is_dir() else folder

    def listing(self, folder: Path | None) -> "Listing":
        name = f"readers.{self.reader}" if folder else f"generators.{self.generator}"
        module = importlib.import_module(f"evalbench.datasets.{name}")
        listing: Listing = module.list_samples(folder or self.name)
        return listing


SOURCES = (
    Source(
        "openeds",
        "OpenEDS-2019: infrared eyes with sclera, iris and pupil masks",
        terms="Garbin et al. 2019; Meta's licence",
        obtain="ask Meta for OpenEDS-2019 (Garbin et al. 2019), semantic segmentation part.",
        layout="Semantic_Segmentation_Dataset/ beside the userID mapping files",
        reader="openeds",
        marker="Semantic_Segmentation_Dataset",
        companion="OpenEDS_*_userID_mapping_to_images.json",
        generator="synthetic_eyes",
    ),
    Source(
        "inp",
        "InP: 1,756 infrared frames of 8 people with iris and pupil masks",
        terms="ITMO CV lab with NPP VIDEOMIX; no licence stated",
        obtain="run `evalbench data get inp` (github.com/itmo-cv-lab/eye-tracking-dataset).",
        layout="IrisEye/ beside PupilEye/",
        reader="inp",
        marker="IrisEye",
        # No checksum: GitHub does not promise the same bytes. Every frame is checked instead.
        url="https://github.com/itmo-cv-lab/eye-tracking-dataset/archive/"
        "6fdcdee5868ffb978ca20ad9398a7794ca22dadf.zip",
        generator="synthetic_eyes",
    ),
    Source(
        "acdc",
        "ACDC: cardiac MRI of 100 patients, with masks of both ventricles and the myocardium",
        terms="Bernard et al. 2018; CC BY-NC-SA 4.0, non-commercial research only, citation "
        "required. As prepared in github.com/HiLab-git/WSL4MIS",
        obtain="run `evalbench data get acdc` (120 MB, from github.com/HiLab-git/WSL4MIS).",
        layout="patientNNN_frameNN.h5, or .nii.gz beside _gt.nii.gz",
        reader="acdc",
        marker="patient[01][0-9][0-9]_frame[0-9][0-9]*",
        members=ACDC_FILE,
        url="https://raw.githubusercontent.com/HiLab-git/WSL4MIS/"
        "a594da8d99a42860bf1dad7cea02bd168e3683b1/data/ACDC/ACDC_training_volumes/",
        file_list="acdc.sha256",
        generator="synthetic_hearts",
    ),
    Source(
        "voc",
        "PASCAL VOC2012: photos with a mask for each object",
        terms="Everingham et al.; the photos are under Flickr's terms",
        obtain="run `evalbench data get voc` (2 GB, from the PASCAL VOC site).",
        layout="VOCdevkit/VOC2012/",
        reader="voc",
        marker="ImageSets/Segmentation/train.txt",
        usual_folder="VOC2012",
        lookalikes=("VOC2007", "VOC2008", "VOC2009", "VOC2010", "VOC2011"),
        url="https://thor.robots.ox.ac.uk/pascal/VOC/voc2012/VOCtrainval_11-May-2012.tar",
        checksum="md5:6cd6e144f989b92b3379bac3b3de84fd",
        generator="synthetic_objects",
    ),
    Source(
        "cellpose",
        "Cellpose: microscopy with a mask for each cell",
        terms="Stringer et al. 2021; CC BY-NC",
        obtain="accept the terms at https://www.cellpose.org and download the training set.",
        layout="NNN_img.png beside NNN_masks.png",
        reader="cellpose",
        marker="*_masks.png",
        usual_folder="train",
        lookalikes=("test", "train_cyto2"),
        generator="synthetic_objects",
    ),
    Source(
        "kvasir-gaze",
        "Kvasir-SEG polyps with GazeMedSeg's recorded fixations",
        terms="Jha et al. 2020, research and education only; Zhong et al. 2024, no licence stated",
        obtain="download Kvasir-SEG from Simula, and the fixations that "
        "https://github.com/med-air/GazeMedSeg links to.",
        layout="images/, masks/ and kvasir_fixation.csv",
        reader="kvasir",
        marker="masks",
        companion="kvasir_fixation.csv",
        usual_folder="Kvasir-SEG",
        lookalikes=("sessile-main-Kvasir-SEG",),
        generator="synthetic_objects",
    ),
)


def data_root() -> Path:
    return Path(os.environ.get("EVALBENCH_DATA") or cache_folder() / "data")


def has_content(folder: Path) -> bool:
    return folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())


def find_source(name: str) -> Source:
    for source in SOURCES:
        if source.name == name.lower():
            return source
    raise UserError(unknown("data set", name, (source.name for source in SOURCES)))


def describe_sources() -> list[dict[str, object]]:
    return [
        {
            "name": source.name,
            "present": has_content(source.folder),
            "folder": str(source.folder),
            "summary": source.summary,
            "terms": source.terms,
            "obtain": source.obtain,
        }
        for source in SOURCES
    ]
