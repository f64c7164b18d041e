"""The Verification and Storage SCP (PS3.4 A and B), which answers for an image only once it is in the spool."""

from __future__ import annotations

import io
import logging
import ssl
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from monai_align.apps.node.spool import Spool, hashed
from monai_align.data.study_images import skip_reason
from monai_align.errors import InputError, describe
from monai_align.imaging.dicom_headers import Header, read_attributes, stated
from monai_align.writers.dicom.values import UIDS

MAX_OBJECT_BYTES = 256 * 10**6  # the largest image that the reader takes, in colour, has 192 million
READABLE_SYNTAXES = (
    *uid.UncompressedTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    uid.RLELossless,
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
)
_RADIOGRAPH_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
)
_SERVED = {Verification, *(context.abstract_syntax for context in AllStoragePresentationContexts)}
_MAX_CALLERS, _SILENT_SECONDS, _HEADER_BYTES = 32, 60, 2**22
_REJECTED_FOR_NOW = 2  # the transient result of A-ASSOCIATE-RJ (PS3.8 9.3.4)
_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000  # PS3.4 B.2.3

logger = logging.getLogger(__name__)


class _StartOnly(io.BytesIO):
    """The start of an object that is too large, which may yet be skipped. The rest is dropped as it arrives."""

    def write(self, data: Any) -> int:
        return len(data)


def _set_timeout(event: evt.Event) -> None:
    """Or a sender that hangs in the middle of a message would hold its place for ever."""
    connection: Any = event.assoc.dul.socket
    connection.socket.settimeout(_SILENT_SECONDS)


def _choose_contexts(event: evt.Event) -> None:
    """The caller's first choice that we can read, so that it needn't convert; any syntax for other objects."""
    request: Any = event.assoc.requestor.primitive
    syntaxes = defaultdict(list)
    for context in request.presentation_context_definition_list:
        sop_class = context.abstract_syntax
        for syntax in context.transfer_syntax:
            if syntax in READABLE_SYNTAXES or (sop_class not in _RADIOGRAPH_CLASSES and syntax.is_transfer_syntax):
                syntaxes[sop_class].append(syntax)
    accepted = [build_context(sop_class, syntaxes[sop_class]) for sop_class in syntaxes if sop_class in _SERVED]
    event.assoc.acceptor.supported_contexts = accepted


def _limit_size(event: evt.Event) -> None:
    """pynetdicom gathers an object in memory, whatever its size."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > MAX_OBJECT_BYTES:
        message.data_set = _StartOnly(message.data_set.getbuffer()[:_HEADER_BYTES])


def _log_rejection(event: evt.Event) -> None:
    caller = event.assoc.requestor
    answer = event.assoc.acceptor.primitive
    is_busy = answer is not None and answer.result == _REJECTED_FOR_NOW
    cause = f"{_MAX_CALLERS} others are calling" if is_busy else "it is not in --allow"
    logger.warning("rejected %r at %s: %s", caller.ae_title, caller.address, cause)


def _inflates_too_far(event: evt.Event) -> bool:
    if event.context.transfer_syntax != uid.DeflatedExplicitVRLittleEndian:
        return False
    inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(event.encoded_dataset(False), MAX_OBJECT_BYTES + 1)
    return len(inflated) > MAX_OBJECT_BYTES


def _refuse(spool: Spool, status: int, cause: str) -> Dataset:
    logger.error("refused an object: %s", cause)
    spool.count("objects refused")
    answer = Dataset()
    answer.Status, answer.ErrorComment = status, cause[:64]
    return answer


def spool_object(spool: Spool, header: Header, content: bytes) -> None:
    """Keep an image or a rejection note with its study. Two PatientIDs under one study's UID are two studies."""
    key = hashed(header.patient.id, header.study_uid)
    spool.accept(key, header.instance_uid, content, is_note=bool(header.withdraws))
    logger.info("study %s: received %s", key, "a rejection note" if header.withdraws else "an image")
    spool.count("rejection notes received" if header.withdraws else "films received")


def _store(event: evt.Event, spool: Spool) -> Dataset | int:
    too_large = f"it is over the limit of {MAX_OBJECT_BYTES // 10**6} MB"
    content = event.encoded_dataset()
    try:
        if _inflates_too_far(event):
            return _refuse(spool, _CANNOT_UNDERSTAND, too_large)
        attributes = read_attributes(io.BytesIO(content))
        header = Header.of(attributes)
    except Exception:  # each fault has its own error, whose text may quote the header
        return _refuse(spool, _CANNOT_UNDERSTAND, "its header is damaged")
    if reason := skip_reason(header):
        logger.info("skipped: %s", reason)
        spool.count(f"passed over: {reason}")
        return _SUCCESS
    if isinstance(cast(C_STORE, event.request).DataSet, _StartOnly) or len(content) > MAX_OBJECT_BYTES:
        return _refuse(spool, _CANNOT_UNDERSTAND, too_large)
    if missing := [keyword for keyword in UIDS if not stated(attributes, keyword)]:
        return _refuse(spool, _CANNOT_UNDERSTAND, f"it has no {missing[0]}")
    try:
        spool_object(spool, header, content)
    except OSError as error:
        return _refuse(spool, _OUT_OF_RESOURCES, error.strerror or "it can't be written")
    return _SUCCESS


def start_receiver(
    spool: Spool, ae_title: str, host: str, port: int, allowed: Sequence[str] = (), tls: ssl.SSLContext | None = None
) -> AE:
    """Listen, in threads of its own, until the result's `shutdown()`. With no `allowed` titles, any may call."""
    entity = AE(ae_title)
    entity.add_supported_context(Verification)
    entity.require_calling_aet = list(allowed)
    entity.maximum_associations, entity.network_timeout = _MAX_CALLERS, _SILENT_SECONDS
    entity.maximum_pdu_size = 2**20
    handlers: list[Any] = [
        (evt.EVT_CONN_OPEN, _set_timeout),
        (evt.EVT_REQUESTED, _choose_contexts),
        (evt.EVT_REJECTED, _log_rejection),
        (evt.EVT_DATA_RECV, _limit_size),
        (evt.EVT_C_STORE, _store, [spool]),
    ]
    try:
        entity.start_server((host, port), block=False, ssl_context=tls, evt_handlers=handlers)
    except OSError as error:
        raise InputError(f"can't listen on {host}:{port} ({describe(error)})") from error
    return entity
