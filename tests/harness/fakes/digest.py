"""A camera's side of HTTP Digest (RFC 7616)."""

import hashlib
from urllib.request import parse_http_list, parse_keqv_list


def challenge(algorithm, scheme="Digest"):
    return f'{scheme} realm="cam", nonce="abc", qop="auth", algorithm={algorithm}'


def passes(header, algorithm, user, password, method, path):
    def hashed(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    given = parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))
    secret, request = hashed(user, "cam", password), hashed(method, path)
    return given["response"] == hashed(secret, "abc", given["nc"], given["cnonce"], "auth", request)
