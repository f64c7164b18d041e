"""`monai-align listen`."""

from __future__ import annotations

import logging
import math
import re
import signal
import threading
import time
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from pynetdicom import _config

import monai_align
from monai_align.apps.commands.common import add_device, add_model, add_template
from monai_align.apps.node import tls
from monai_align.apps.node.courier import Courier
from monai_align.apps.node.destinations import Address, Destination, DicomPeer, WebService
from monai_align.apps.node.drafter import Drafter
from monai_align.apps.node.receiver import start_receiver
from monai_align.apps.node.spool import Spool
from monai_align.errors import InputError, describe
from monai_align.records import NOTICE

_IDLE_SECONDS, _DISK_TROUBLE_SECONDS, _SWEEP_SECONDS = 0.1, 5, 60

logger = logging.getLogger(__name__)


def _amount(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a number, 0 or more, got {text!r}")


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise ArgumentTypeError(f"a port must be from 1 to 65535, got {text!r}")
    return int(text)


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise ArgumentTypeError(f"an AE title has 1 to 16 ASCII characters and no backslash, got {text!r}")
    return text.strip()


def _ae_titles(text: str) -> list[str]:
    return [_ae_title(title) for title in text.split(",")]


def _url(text: str) -> str:
    """The root of a DICOMweb service, whether or not it was given with "/studies"."""
    parts = urlsplit(text)
    if "@" in parts.netloc:
        raise ArgumentTypeError("put the user and password in ~/.netrc, where no process list shows them")
    if not parts.hostname or parts.port == 0 or parts.query or parts.fragment:
        raise ArgumentTypeError("a URL must be like http://HOST:PORT/dicom-web, with no query")
    return parts.geturl().rstrip("/").removesuffix("/studies")


def destination(text: str) -> Address | str:
    if re.match(r"https?://", text, re.IGNORECASE):
        return _url(text)
    if not (found := re.fullmatch(r"([^/]+)@\[?([^\s@/\[\]]+?)\]?:(\d+)", text)):
        raise ArgumentTypeError("must be AE@HOST:PORT, or the http(s) URL of a DICOMweb service")
    return Address(_ae_title(found[1]), found[2], _port(found[3]))


def _add_tls(parser: _ActionsContainer) -> None:
    parser.add_argument("--tls-cert", metavar="FILE", help="listen with TLS, and show this to the destination too")
    parser.add_argument("--tls-key", metavar="FILE", help="the certificate's private key, if in a file of its own")
    parser.add_argument("--tls-ca", metavar="FILE", help="accept only callers with a certificate from this authority")
    parser.add_argument("--send-ca", metavar="FILE", help="send with TLS, to a destination that this authority signed")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("spool", metavar="SPOOL", help="a folder of its own, for what has arrived and is not yet delivered")
    add("--port", type=_port, required=True, metavar="P", help="to listen on")
    add("--send-to", type=destination, required=True, metavar="AE@HOST:PORT|URL", help="by C-STORE, or by STOW-RS")
    add("--wait", type=_amount, default=30, metavar="SECONDS", help="for another view of a study (default: 30)")
    add("--sc", action="store_true", help="send a secondary capture with each Structured Report")
    add("--ae-title", type=_ae_title, default="MONAI_ALIGN", metavar="AE", help="its own (default: MONAI_ALIGN)")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--allow", type=_ae_titles, action="extend", metavar="AE[,AE]", help="the only titles that may call")
    add("--spool-limit", type=_amount, default=20, metavar="GB", help="refuse images beyond this (default: 20)")
    add("--keep", type=_amount, default=24, metavar="HOURS", help="small copies, for a late view (default: 24)")
    add_model(parser)
    add_device(parser)
    add_template(parser)
    _add_tls(parser.add_argument_group("TLS, with files in PEM format"))


def _keep_patients_out_of_the_log() -> None:
    """These libraries' logs and warnings quote headers. The node logs each event itself."""
    _config.LOG_HANDLER_LEVEL = "none"
    warnings.simplefilter("ignore")
    for library in ("pydicom", "pynetdicom", "dicomweb_client"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)


def _certificate(args: Namespace) -> tuple[str, str] | None:
    if not args.tls_cert and (args.tls_key or args.tls_ca):
        raise InputError("--tls-key and --tls-ca need --tls-cert")
    return (args.tls_cert, args.tls_key or args.tls_cert) if args.tls_cert else None


def _destination(args: Namespace) -> Destination:
    context = tls.client_context(_certificate(args), args.send_ca) if args.send_ca else None
    if not isinstance(args.send_to, str):
        return DicomPeer(args.send_to, args.ae_title, context)
    if context and not args.send_to.startswith("https"):
        raise InputError("--send-ca needs a URL that begins with https")
    return WebService(args.send_to, args.send_ca, _certificate(args))


def _repeat(step: Callable[[], bool], stop: threading.Event) -> None:
    """Call `step`, which says whether it had work, until `stop` is set. If it ends for another reason, all stops."""
    try:
        while not stop.is_set():
            try:
                pause = 0 if step() else _IDLE_SECONDS
            except OSError as error:
                logger.error("%s; next try in %g s", describe(error), _DISK_TROUBLE_SECONDS)
                pause = _DISK_TROUBLE_SECONDS
            stop.wait(pause)
    finally:
        stop.set()


def _drafting_step(drafter: Drafter, wait: float, keep: float) -> Callable[[], bool]:
    """Old copies are deleted in the same thread, so that none goes while it is being read."""
    spool, next_sweep = drafter.spool, 0.0

    def step() -> bool:
        nonlocal next_sweep
        spool.update_status()
        if time.monotonic() >= next_sweep:
            next_sweep = time.monotonic() + _SWEEP_SECONDS
            spool.forget(keep)
        if key := spool.next_to_draft(wait):
            drafter.draft(key)
        return key is not None

    return step


def serve(args: Namespace, stop: threading.Event) -> None:
    """Run the node until `stop` is set. It accepts images while the model is still loading."""
    _keep_patients_out_of_the_log()
    destination, certificate = _destination(args), _certificate(args)
    context = tls.server_context(certificate, args.tls_ca) if certificate else None
    with ExitStack() as stack:
        spool = stack.enter_context(closing(Spool(args.spool, args.spool_limit * 10**9)))
        stack.callback(start_receiver(spool, args.ae_title, args.host, args.port, args.allow or (), context).shutdown)
        drafter = Drafter(spool, monai_align.load(args.model, device=args.device, template=args.template), args.sc)
        drafter.warm_up()
        courier = Courier(spool, destination, copies=args.keep > 0)
        logger.info("listening as %s on %s:%d, model %s", args.ae_title, args.host, args.port, drafter.model.name)
        logger.info(NOTICE)
        deliveries = stack.enter_context(ThreadPoolExecutor()).submit(_repeat, courier.deliver_next, stop)
        _repeat(_drafting_step(drafter, args.wait, args.keep * 3600), stop)
        deliveries.result()


def run(args: Namespace) -> None:
    for handler in logging.getLogger("monai_align").handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        serve(args, threading.Event())
    except KeyboardInterrupt:
        logger.info("stopped; what is in the spool goes on at the next start")
    finally:
        signal.signal(signal.SIGTERM, usual)
