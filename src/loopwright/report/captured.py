"""What `capture` has saved."""

import shlex

from loopwright.report.documents import Document
from loopwright.report.units import counted, rounded
from loopwright.tuning.capturing import Captured


def capture_text(captured: Captured) -> str:
    capture = captured.capture
    numbers, size = ", ".join(str(call.number) for call in capture.calls), sum(call.size for call in capture.calls)
    rank = f" of rank {capture.rank}" if capture.rank else ""
    return (
        f"{capture.file}:{captured.line}  {capture.region}\n"
        f"  saved      {counted(len(capture.calls), 'call')}{rank} ({numbers}), {rounded(size / 1e6)} MB of memory\n"
        f"Tune it with: {shlex.join(['loopwright', 'tune', str(captured.folder)])}\n"
    )


def capture_document(captured: Captured) -> Document:
    capture = captured.capture
    return {
        "folder": str(captured.folder),
        "name": capture.region,
        "file": capture.file,
        "line": captured.line,
        "rank": capture.rank,
        "calls": [{"call": call.number, "stands_for": call.count, "bytes": call.size} for call in capture.calls],
    }
