"""Messages on pages."""

from collections.abc import Sequence

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from koordweb import wording
from koordweb.kube.messages import Message
from koordweb.web.templatetags.figures import address, is_plain

register = template.Library()
Said = Message | str | None


@register.simple_tag(takes_context=True)
def say(context: template.Context, said: Said | Sequence[Said], between: str = " ") -> SafeString:
    """The sentences, in which the name of an object that has a page is a link."""
    cluster = context.get("cluster")

    def linked(piece: wording.Piece) -> str:
        found = piece.names
        if found and is_plain(context, found.kind, found.name, found.namespace):
            return piece.text
        url = found and cluster and address(cluster.name, found.kind, found.name, found.namespace)
        return format_html('<a href="{}">{}</a>', url, piece.text) if url else piece.text

    messages = [said] if isinstance(said, Said) else said
    sentences = (format_html_join("", "{}", ((linked(p),) for p in wording.pieces(m))) for m in messages if m)
    return format_html_join(between, "{}", ((sentence,) for sentence in sentences))


@register.filter
def words(said: Said) -> str:
    """A sentence without links, for an attribute or the inside of a link."""
    return wording.say(said or "")
