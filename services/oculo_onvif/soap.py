"""SOAP 1.2, as ONVIF uses it: reading a request, and writing a reply or a fault."""

import re
from datetime import timedelta
from typing import Any, TypeVar

from lxml import etree
from lxml.builder import ElementMaker
from pydantic import TypeAdapter, ValidationError

from oculo.errors import Code, OculoError

Element = etree._Element
T = TypeVar("T")

NAMESPACES = {
    "env": "http://www.w3.org/2003/05/soap-envelope",
    "tt": "http://www.onvif.org/ver10/schema",
    "tds": "http://www.onvif.org/ver10/device/wsdl",
    "trt": "http://www.onvif.org/ver10/media/wsdl",
    "tptz": "http://www.onvif.org/ver20/ptz/wsdl",
    "ter": "http://www.onvif.org/ver10/error",
}
MEDIA_TYPE = "application/soap+xml; charset=utf-8"

FLAG, DURATION, NUMBER = TypeAdapter(bool), TypeAdapter(timedelta), TypeAdapter(float)

_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def legal(text: str) -> str:
    """With a stand-in for each character that XML can't hold."""
    return _NOT_XML.sub("\ufffd", text)


def _maker(prefix: str) -> Any:
    """`tt.Name("a", token=1)` is an element. A child that is None is left out."""
    as_text: dict[type, Any] = {
        bool: lambda _, flag: str(flag).lower(),
        int: lambda _, number: str(number),
        float: lambda _, number: f"{number:.8f}",
        type(None): lambda *_: None,
    }
    return ElementMaker(typemap=as_text, namespace=NAMESPACES[prefix], nsmap=NAMESPACES)


env, tt, tds, trt, tptz = map(_maker, ("env", "tt", "tds", "trt", "tptz"))


class Fault(Exception):
    """`codes` are ONVIF's, from the general to the particular."""

    def __init__(self, reason: str, *codes: str, by_sender: bool = True) -> None:
        super().__init__(reason)
        self.codes, self.by_sender = codes, by_sender

    @classmethod
    def of(cls, error: OculoError) -> "Fault":
        particular = {Code.INVALID: (), Code.LIMITS: ("InvalidPosition",), Code.NOT_FOUND: ("NoToken",)}
        if error.code in particular:
            return cls(str(error), "InvalidArgVal", *particular[error.code])
        return cls(str(error), "Action", by_sender=False)

    def element(self) -> Element:
        subcode = None
        for code in reversed(self.codes):
            subcode = env.Subcode(env.Value(f"ter:{code}"), subcode)
        reason = env.Text(legal(str(self)), {"{http://www.w3.org/XML/1998/namespace}lang": "en"})
        code = env.Code(env.Value("env:Sender" if self.by_sender else "env:Receiver"), subcode)
        fault: Element = env.Fault(code, env.Reason(reason))
        return fault


def parse(body: bytes) -> tuple[Element, Element]:
    """The envelope, and the operation in it."""
    try:
        envelope = etree.fromstring(body, _PARSER)
    except etree.XMLSyntaxError:
        raise Fault("The request is not XML.", "WellFormed") from None
    if envelope.getroottree().docinfo.internalDTD is not None:
        raise Fault("SOAP allows no document type, and so no entities.", "WellFormed")
    if (operation := envelope.find("env:Body/*", NAMESPACES)) is None:
        raise Fault("Expected a SOAP 1.2 envelope, with one operation in its body.", "Namespace")
    return envelope, operation


def serialise(content: Element) -> bytes:
    return etree.tostring(env.Envelope(env.Body(content)), xml_declaration=True, encoding="UTF-8")


def child(parent: Element, path: str) -> Element | None:
    """By a path such as "Position/Zoom", in any namespace, since clients disagree on those."""
    return parent.find("/".join(f"{{*}}{name}" for name in path.split("/")))


def text(parent: Element, path: str) -> str:
    return "" if (found := child(parent, path)) is None else (found.text or "").strip()


def value(kind: TypeAdapter[T], written: str | None, name: str) -> T:
    try:
        return kind.validate_python((written or "").strip())
    except ValidationError as error:
        raise Fault(f"{name}: {error.errors()[0]['msg']}.", "InvalidArgVal") from None
