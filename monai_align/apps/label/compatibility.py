"""Import this before MONAI Label 0.8.5, whose pydicom-seg looks for a module that pydicom 3 has renamed."""

import sys

import pydicom.uid

sys.modules.setdefault("pydicom._storage_sopclass_uids", pydicom.uid)
