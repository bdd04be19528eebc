"""An RTSP camera with a smart codec: one key frame, when it starts to send, and never another."""

import base64
import itertools
import re
import struct
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av
import numpy as np

from tests.harness.fakes.wires import in_background

FPS = 20


def _units():
    """H.264's units, frame by frame."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    encoder.options = {"tune": "zerolatency", "x264-params": "keyint=infinite:scenecut=0:threads=1"}
    for number in itertools.count():
        frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 100, np.uint8), "bgr24")
        frame.pts = number
        yield re.split(b"\0?\0\0\1", b"".join(map(bytes, encoder.encode(frame))))[1:]


@contextmanager
def rtsp_server(silent_s=0.0, challenge=None):
    """Yields its URL. With a `challenge`, it answers everything with that."""

    class Handler(StreamRequestHandler):
        def handle(self):
            frames = _units()
            first = next(frames)
            with suppress(ConnectionError):
                while request := b"".join(iter(lambda: self.rfile.readline().rstrip() + b" ", b" ")).decode():
                    self._answer(request, first[:2])
                    if request.startswith("PLAY"):
                        time.sleep(silent_s)
                        self._stream(itertools.chain([first], frames))

        def _answer(self, request, parameter_sets):
            status, headers, body = "200 OK", ["Session: 1"], ""
            if challenge:
                status, headers = "401 Unauthorized", [f"WWW-Authenticate: {challenge}"]
            elif request.startswith("DESCRIBE"):
                sets = b",".join(map(base64.b64encode, parameter_sets)).decode()
                body = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
                body += f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={sets}\r\na=control:video\r\n"
            elif request.startswith("SETUP"):
                headers.append("Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
            headers += [re.search(r"CSeq: \d+", request)[0], f"Content-Length: {len(body)}"]
            self.wfile.write("\r\n".join([f"RTSP/1.0 {status}", *headers, "", body]).encode())

        def _stream(self, frames):
            sequence = itertools.count()
            for number, units in enumerate(frames):
                for unit in units:
                    last = unit is units[-1]
                    rtp = struct.pack(
                        ">BBHII", 0x80, 96 | last << 7, next(sequence), number * 90000 // FPS, 1
                    )
                    self.wfile.write(b"$\0" + struct.pack(">H", len(rtp + unit)) + rtp + unit)
                time.sleep(1 / FPS)

    server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    with in_background(server):
        yield f"rtsp://127.0.0.1:{server.server_address[1]}/live"
