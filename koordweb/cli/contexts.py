"""Which of a kubeconfig's contexts the command line asks for."""

from koordweb.cli.errors import CommandError
from koordweb.sources.kubeconfig import Kubeconfig


def chosen_contexts(kubeconfig: Kubeconfig, asked: list[str]) -> list[str]:
    offered = f"Its contexts are: {', '.join(kubeconfig.contexts) or 'none'}."
    if not asked and not kubeconfig.current:
        raise CommandError(f"{kubeconfig.location} has no current context. Choose one with --context. {offered}")
    contexts = list(dict.fromkeys(asked or [kubeconfig.current]))
    for context in contexts:
        if context not in kubeconfig.contexts:
            raise CommandError(f"{kubeconfig.location} has no context {context}. {offered}")
    return contexts
