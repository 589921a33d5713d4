"""Against servers on loopback that keep each service's documented limits. No hosted model is called."""

import json
import threading
from dataclasses import replace

import jsonschema
import pytest

import bt_stretch
import service_limits
from bt_stretch.language import prompt, services
from bt_stretch.language.loading import load_model
from bt_stretch.language.models import Message, ModelUnavailable
from bt_stretch.running.words import make_registry
from bt_stretch.testing import Bench
from model_server import completion, scripted
from service_limits import gemini_error, openai_error

KEY = "sk-0123456789abcdef"
NOD = '{"do": ["nod_head"]}'
HELLO = [Message("system", "Be brief."), Message("user", "Hello.")]


@pytest.fixture
def hosted(monkeypatch):
    """The service's model, with the service's own address moved to a local server."""

    def hosted(kind, server, key_name=None):
        for name in ("OPENAI_BASE_URL", "GOOGLE_API_KEY", "GEMINI_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(key_name or services.HOSTED[kind].key_names[0], KEY)
        monkeypatch.setitem(services.HOSTED, kind, replace(services.HOSTED[kind], url=server.url))
        return load_model(kind, None, 60, None)

    return hosted


def own(server, name="test"):
    return load_model(f"openai:{name}", server.url, 60, None)


def chat(model, **options):
    bench = Bench(**options)
    bench.ctx.dialogue.model = model
    return bench.call("chat", request="Nod")


def trouble(model):
    with pytest.raises(ModelUnavailable) as raised:
        model.ask(HELLO, {}, threading.Event())
    return str(raised.value)


def held_to(limits, answer):
    """A server that refuses what `limits` does, and can give only an answer that fits the schema."""

    def reply(request):
        if refusal := limits(request):
            return refusal
        jsonschema.validate(answer, request["response_format"]["json_schema"]["schema"])
        return answer

    return reply


def test_the_servers_refuse_a_schema_that_is_not_narrowed():
    schema = prompt.fragment_schema(make_registry().words["plan"].vocabulary)
    request = {"response_format": {"json_schema": {"schema": schema, "strict": True}}}
    assert service_limits.openai(request)
    assert service_limits.gemini(request)
    assert "ref loop" in str(service_limits.gemini(json.loads(json.dumps(request).replace("maxLength", "title"))))


def test_openai_takes_a_strict_schema_and_its_reply_runs(hosted):
    cases = [{"key": "a", "value": [{"say": "A."}]}, {"key": "b", "value": [{"say": "B."}]}]
    steps = [{"move_head": {"pan": None, "tilt": -0.2}}, {"switch": {"on": "b", "cases": cases, "default": None}}]
    with scripted(held_to(service_limits.openai, {"do": steps})) as server:
        report = chat(hosted("openai", server))
    (request,) = server.requests
    assert (report.status, report.said, request["response_format"]["json_schema"]["strict"]) == (
        "success",
        ["B."],
        True,
    )


def test_a_skill_that_takes_any_mapping_is_offered_without_strictness(hosted):
    @bt_stretch.behaviour(llm=True)
    def label(ctx, names: dict[str, str]):
        """Label things."""

    with scripted(held_to(service_limits.openai, {"do": [{"label": {"names": {"a": "b"}}}]})) as server:
        assert (chat(hosted("openai", server), behaviours=[label]).status, len(server.requests)) == ("success", 1)


@pytest.mark.parametrize("key_name", ["GOOGLE_API_KEY", "GEMINI_API_KEY"])
def test_gemini_takes_the_schema_and_either_key(hosted, key_name):
    nested = {"do": [{"retry": {"times": 2, "do": [{"sequence": ["nod_head"]}]}}]}
    with scripted(held_to(service_limits.gemini, nested)) as server:
        assert (chat(hosted("gemini", server, key_name)).status, len(server.requests)) == ("success", 1)
    assert f"Bearer {KEY}" in server.headers[0]


@pytest.mark.parametrize("kind", ["openai", "gemini"])
def test_both_take_the_schema_for_questions(hosted, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unsure = {"reasoning": "", "answer": "unknown", "unseen": False, "confidence": 0, "evidence": [], "go_to": None}
    with scripted(held_to(getattr(service_limits, kind), unsure)) as server:
        bench = Bench(room=2.5)
        bench.ctx.dialogue.model = hosted(kind, server)
        assert (bench.call("eqa", question="Is it tidy?", scan=False).reason, len(server.requests)) == ("unsure", 1)


def no_system_role(request):
    if request["messages"][0]["role"] == "system":
        return gemini_error(400, "Developer instruction is not enabled for models/gemma-3-27b-it")
    assert request["messages"][0]["content"].startswith("You plan for Stretch")
    return None


def short_context(request):
    message = "This model's maximum context length is 8192 tokens. However, you requested 18900 tokens."
    return (400, {"object": "error", "message": message}) if request.get("max_tokens", 0) > 5000 else None


def no_grammar(request):
    return (500, {"error": {"message": "JSON schema conversion failed"}}) if "response_format" in request else None


@pytest.mark.parametrize(
    ("limits", "keeps_schema"),
    [
        (service_limits.openai, True),
        (no_system_role, True),
        (short_context, True),
        (service_limits.gemini, False),
        (no_grammar, False),
    ],
)
@pytest.mark.slow
def test_another_server_is_asked_without_what_it_refuses_from_then_on(limits, keeps_schema):
    with scripted(lambda request: limits(request) or NOD) as server:
        model = own(server)
        assert chat(model).status == "success"
        server.requests.clear()
        assert chat(model).status == "success"
    assert ["response_format" in request for request in server.requests] == [keeps_schema]


def test_a_refusal_that_is_not_about_the_schema_does_not_cost_the_schema():
    refusal = openai_error(400, "Your prompt was flagged.")
    with scripted(refusal, refusal, NOD) as server:
        model = own(server)
        assert "(400): Your prompt was flagged." in trouble(model)
        assert chat(model).status == "success"
    assert "response_format" in server.requests[-1]


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (openai_error(404, "The model `big-3` does not exist.", "model_not_found"), "`big-3` does not exist"),
        (gemini_error(404, "models/big-3 is no longer available."), "is no longer available"),
        ((404, {"error": {"message": "model 'big-3' not found"}}), "'big-3' not found"),
        (openai_error(400, "invalid model ID"), "invalid model ID"),
    ],
)
def test_an_unknown_models_error_lists_those_on_offer(error, words):
    with scripted(error, models=["tiny", "models/big-4"]) as server:
        message = trouble(own(server, "big-3"))
    assert (words in message, message.endswith("It offers big-4, tiny"), len(server.requests)) == (True, True, 1)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (openai_error(401, "Incorrect API key provided: sk-01*****cdef."), "key provided: [hidden]."),
        (openai_error(403, "Country, region, or territory not supported"), "(403): Country, region, or territory"),
        (openai_error(429, "You exceeded your current quota."), "(429): You exceeded your current quota."),
        (gemini_error(400, "API key not valid. Please pass a valid API key."), "check GOOGLE_API_KEY: API key not"),
        (gemini_error(400, "User location is not supported for the API use."), "(400): User location is not"),
        (gemini_error(503, f"The model is overloaded for {KEY}."), "(503): The model is overloaded for [hidden]."),
        ((404, {"detail": "Not Found"}), "or no such address (404): Not Found"),
        ((200, {"error": {"message": "Upstream is down"}}), "failed: Upstream is down"),
    ],
)
def test_an_error_is_given_in_the_services_own_words(hosted, error, words):
    with scripted(error) as server:
        assert words in trouble(hosted("gemini", server))


@pytest.mark.parametrize("ending", ["content_filter", "content_filter: PROHIBITED_CONTENT", "SAFETY"])
@pytest.mark.slow
def test_a_filter_is_named(ending):
    with scripted((200, completion(None, ending))) as server:
        report = chat(own(server))
    assert (report.reason, report.message) == ("refused", f"the model refused: {ending}")


def test_a_model_has_room_to_think():
    def think(request):
        if request["max_tokens"] < 6000:
            return 200, completion({"content": "", "reasoning": "Hmm."}, "length")
        return f"<think>{'Hmm, ' * 6000}</think>{NOD}"

    with scripted(think) as server:
        assert (chat(own(server)).status, len(server.requests)) == ("success", 1)


def test_a_reply_in_parts_is_read():
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}, {"type": "text", "text": NOD}]
    with scripted((200, completion({"content": parts}))) as server:
        assert chat(own(server)).status == "success"


@pytest.mark.parametrize(("context", "status"), [(2048, 3), (4096, 0)])
@pytest.mark.slow
def test_a_prompt_that_ollama_has_cut_is_reported_and_nothing_runs(cli, context, status):
    def ollama(request):
        tokens = min(context, len(str(request["messages"])) * 2 // 7)
        return 200, completion({"content": NOD}) | {"usage": {"prompt_tokens": tokens}}

    with scripted(ollama) as server:
        result = cli("chat", "Nod", "--dry-run", *server.flags, input="")
    assert (result.returncode, "OLLAMA_CONTEXT_LENGTH" in result.stderr) == (status, bool(status))
