"""The table of providers. A provider gives the models that are reached through one API.

To add an API, write a module with a `Provider` (for a server, a subclass of `ServerProvider`) and
give it a row here. A preset in resources/models/providers.toml chooses it with `api = "NAME"`.
"""

EMBEDDED = "embedded"

# By name, so that a provider and its libraries are imported only when one of its models is used.
PROVIDERS = {
    "chat": f"{__name__}.chat_completions:ChatCompletionsProvider",
    "responses": f"{__name__}.responses:ResponsesProvider",
    "messages": f"{__name__}.anthropic_messages:MessagesProvider",
    "ollama": f"{__name__}.ollama:OllamaProvider",
    EMBEDDED: f"{__name__}.embedded:EmbeddedProvider",
}
