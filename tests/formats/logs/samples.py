"""One coding session, as each tool would write it.

A writer takes steps of (command, result, failed), and gives the file's records. Each step is one reply of the
model and so are the last words, and every reply uses the same tokens.
"""

import json
import uuid

from tests.formats.samples import call, lines

TASK = "Make the parser's test pass."
LAST_WORDS = "That is all I can do here."
MODEL = "test-model"
SESSION = "0199aaaa-0000-7000-8000-000000000001"
FRESH, CACHED, OUTPUT = 200, 800, 50
INPUT, TOTAL = FRESH + CACHED, FRESH + CACHED + OUTPUT
CHAT_USAGE = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": TOTAL}
CHAT_USAGE |= {"prompt_tokens_details": {"cached_tokens": CACHED}}

FIX = [
    ("pytest -q", "1 failed", True),
    ("sed -i s/a/b/ parser.py", "edited", False),
    ("pytest -q", "1 passed", False),
]
STUCK = [("cat settings.ini", "[main]\nretries = 3", False)] * 8


def at(second):
    return f"2026-03-01T10:{second // 60 % 60:02}:{second % 60:02}.000Z"


def claude_code(steps, session=SESSION, start=0, **marks):
    records = [{"type": "file-history-snapshot", "messageId": "m", "snapshot": {}}]

    def add(kind, message):
        line_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session}{marks}{len(records)}"))
        line = {"type": kind, "uuid": line_id, "sessionId": session, "cwd": "/src/parser"}
        records.append(line | {"timestamp": at(start + len(records)), "message": message} | marks)

    def block(reply, part, written):
        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": written}
        add(
            "assistant", {"id": reply, "role": "assistant", "model": MODEL, "content": [part], "usage": usage}
        )

    add("user", {"role": "user", "content": TASK})
    for n, (command, result, failed) in enumerate(steps):
        block(f"msg{n}", {"type": "thinking", "thinking": "Hm."}, 2)
        block(
            f"msg{n}",
            {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": command}},
            OUTPUT,
        )
        answer = {"type": "tool_result", "tool_use_id": f"t{n}", "content": result, "is_error": failed}
        add("user", {"role": "user", "content": [answer]})
    block("last", {"type": "text", "text": LAST_WORDS}, OUTPUT)
    return records


def codex(steps, session=SESSION, start=0, **meta):
    records = []

    def add(kind, **payload):
        records.append({"timestamp": at(start + len(records)), "type": kind, "payload": payload})

    def say(role, text):
        add("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])

    def used(replies):
        counts = {
            "input_tokens": INPUT,
            "cached_input_tokens": CACHED,
            "output_tokens": OUTPUT,
            "total_tokens": TOTAL,
        }
        total = {key: value * replies for key, value in counts.items()}
        add("event_msg", type="token_count", info={"total_token_usage": total, "last_token_usage": counts})

    add("session_meta", id=session, cwd="/src/parser", **meta)
    say("user", "<environment_context>\n<cwd>/src/parser</cwd>\n</environment_context>")
    say("user", TASK)
    add("turn_context", model=MODEL, approval_policy="on-request")
    add("event_msg", type="token_count", info=None)
    for n, (command, result, failed) in enumerate(steps, 1):
        arguments = json.dumps({"command": command})
        add("response_item", type="function_call", name="shell_command", arguments=arguments, call_id=f"c{n}")
        used(n)
        output = f"Chunk ID: {n}f\nExit code: {int(failed)}\nWall time: 0.{n} seconds\nOutput:\n{result}"
        add("response_item", type="function_call_output", call_id=f"c{n}", output=output)
        used(n)
    say("assistant", LAST_WORDS)
    used(len(steps) + 1)
    return records


def _gemini_messages(steps):
    tokens = {"input": INPUT, "output": OUTPUT - 10, "thoughts": 10, "cached": CACHED, "total": TOTAL}
    reply = {"type": "gemini", "model": MODEL, "tokens": tokens, "content": ""}
    yield {"id": "u", "type": "user", "timestamp": at(0), "content": [{"text": TASK}]}
    for n, (command, result, failed) in enumerate(steps):
        output = f"Output: {result}\nExit Code: {int(failed)}\nProcess Group PGID: {700 + n}"
        made = {"id": f"c{n}", "name": "run_shell_command", "args": {"command": command}, "status": "success"}
        made["result"] = [{"functionResponse": {"response": {"output": output}}}]
        yield reply | {"id": f"g{n}", "timestamp": at(n + 1), "toolCalls": [made]}
    yield reply | {"id": "last", "timestamp": at(len(steps) + 1), "content": LAST_WORDS}


def gemini_document(steps):
    return [{"sessionId": SESSION, "projectHash": "ab12", "messages": list(_gemini_messages(steps))}]


def gemini_lines(steps):
    records = [{"sessionId": SESSION, "projectHash": "ab12"}]
    for message in _gemini_messages(steps):
        records += [message | {"toolCalls": []}, {"$set": {"lastUpdated": at(0)}}, message]
    return records


def openhands(steps):
    events = [{"source": "user", "action": "message", "args": {"content": TASK}}]

    def metadata(n, name, arguments):
        message = {"role": "assistant", "tool_calls": [call(f"c{n}", name, json.dumps(arguments))]}
        response = {"id": f"r{n}", "model": MODEL, "usage": CHAT_USAGE, "choices": [{"message": message}]}
        return {
            "tool_call_metadata": {"function_name": name, "tool_call_id": f"c{n}", "model_response": response}
        }

    for n, (command, result, failed) in enumerate(steps):
        shared = {"source": "agent"} | metadata(n, "execute_bash", {"command": command})
        events.append(shared | {"action": "run", "args": {"command": command, "thought": ""}})
        seen = {
            "content": result,
            "cause": len(events) - 1,
            "extras": {"metadata": {"exit_code": int(failed)}},
        }
        events.append(shared | {"observation": "run"} | seen)
    finish = {"source": "agent", "action": "finish", "args": {"final_thought": LAST_WORDS}}
    events.append(finish | metadata("last", "finish", {}))
    return [[{"id": n, "timestamp": at(n)} | event for n, event in enumerate(events)]]


def openhands_sdk(steps):
    def said(source, text):
        return {
            "kind": "MessageEvent",
            "source": source,
            "llm_message": {"content": [{"type": "text", "text": text}]},
        }

    events = [
        {"kind": "SystemPromptEvent", "source": "agent", "system_prompt": {"text": "Be brief."}},
        said("user", TASK),
    ]
    for n, (command, result, failed) in enumerate(steps):
        tool = {"tool_name": "terminal", "tool_call_id": f"c{n}"}
        written = {"arguments": json.dumps({"command": command, "summary": f"Step {n}"})}
        events.append(
            {"kind": "ActionEvent", "source": "agent", "llm_response_id": f"r{n}", "tool_call": written}
            | tool
        )
        seen = {"content": [{"type": "text", "text": result}], "is_error": False, "exit_code": int(failed)}
        events.append({"kind": "ObservationEvent", "source": "environment", "observation": seen} | tool)
    events.append(said("agent", LAST_WORDS) | {"llm_response_id": f"r{len(steps)}"})
    return [{"id": f"e{n:08}", "timestamp": at(n)} | event for n, event in enumerate(events)]


def swe_agent(steps, status="submitted"):
    history = [
        {"role": "system", "content": "You are a programmer."},
        {"role": "user", "content": "Here is how another issue was solved.", "is_demo": True},
        {"role": "user", "content": TASK},
    ]
    trajectory = [{"action": command, "observation": result, "thought": ""} for command, result, _ in steps]
    trajectory.append({"action": "submit", "observation": "diff", "thought": LAST_WORDS})
    stats = {
        "tokens_sent": INPUT * len(trajectory),
        "tokens_received": OUTPUT * len(trajectory),
        "instance_cost": 0.25,
    }
    record = {
        "trajectory": trajectory,
        "history": history,
        "info": {"exit_status": status, "model_stats": stats},
    }
    return [record | {"replay_config": json.dumps({"agent": {"model": {"name": MODEL}}})}]


def mini_swe_agent(steps, status="Submitted", fenced=False):
    extra = {"response": {"model": MODEL, "usage": CHAT_USAGE}, "cost": 0.01}
    messages = [{"role": "system", "content": "Use the shell."}, {"role": "user", "content": TASK}]
    for n, (command, result, failed) in enumerate(steps):
        seen = f"<returncode>{int(failed)}</returncode>\n<output>\n{result}</output>"
        if fenced:
            reply, answer = {"content": f"```bash\n{command}\n```"}, {"role": "user"}
        else:
            reply = {"content": "", "tool_calls": [call(f"c{n}", "bash", json.dumps({"command": command}))]}
            answer = {"role": "tool", "tool_call_id": f"c{n}"}
        messages += [{"role": "assistant", "extra": extra} | reply, answer | {"content": seen}]
    messages.append({"role": "assistant", "content": LAST_WORDS, "extra": extra})
    messages += [] if fenced else [{"role": "exit", "content": status}]
    return [{"trajectory_format": "mini-swe-agent-1", "info": {"exit_status": status}, "messages": messages}]


def atif(steps, **rest):
    reply = {
        "source": "agent",
        "metrics": {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "cached_tokens": CACHED},
    }
    written = [{"source": "user", "message": TASK}]
    for n, (command, result, _) in enumerate(steps):
        calls = [{"tool_call_id": f"c{n}", "function_name": "bash", "arguments": {"command": command}}]
        written.append(
            reply | {"message": "", "tool_calls": calls, "observation": {"results": [{"content": result}]}}
        )
    written.append(reply | {"message": LAST_WORDS})
    agent = {"name": "fixer", "model_name": MODEL}
    return [{"schema_version": "ATIF-v1.6", "session_id": SESSION, "agent": agent, "steps": written} | rest]


def inspect_ai(steps, **rest):
    messages = [{"role": "user", "content": TASK}]
    for n, (command, result, failed) in enumerate(steps):
        asked = {"id": f"c{n}", "function": "bash", "arguments": {"cmd": command}}
        error = {"error": {"type": "unknown", "message": result}} if failed else {}
        messages.append({"role": "assistant", "content": "", "tool_calls": [asked]})
        messages.append(
            {"role": "tool", "tool_call_id": f"c{n}", "function": "bash", "content": result} | error
        )
    messages.append({"role": "assistant", "content": "attachment://a1"})
    usage = {
        "input_tokens": FRESH,
        "input_tokens_cache_read": CACHED,
        "output_tokens": OUTPUT,
        "total_tokens": TOTAL,
    }
    used = {MODEL: {key: value * (len(steps) + 1) for key, value in usage.items()}}
    sample = {"id": 7, "epoch": 1, "target": "", "messages": messages, "model_usage": used}
    sample |= {"attachments": {"a1": LAST_WORDS}} | rest
    return [{"eval": {"task": "fix", "eval_id": "E1", "model": MODEL}, "samples": [sample]}]


def langsmith(steps, error=None):
    runs = []

    def add(kind, name, inputs, outputs, error=None):
        n = len(runs)
        shared = {
            "id": f"r{n}",
            "trace_id": "r0",
            "parent_run_id": "r0" if n else None,
            "dotted_order": f"0.{n:04}",
        }
        post = {"run_type": kind, "name": name, "start_time": at(n), "inputs": inputs}
        post["extra"] = {"metadata": {"ls_model_name": MODEL}}
        runs.append([shared | post, shared | {"end_time": at(n + 1), "outputs": outputs, "error": error}])

    def reply(**fields):
        def wrapped(kind, **kwargs):
            return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": kwargs}

        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": TOTAL}
        message = wrapped(
            "AIMessage", usage_metadata=usage | {"input_token_details": {"cache_read": CACHED}}, **fields
        )
        prompt = {"messages": [[wrapped("HumanMessage", content=TASK)]]}
        add("llm", "Chat", prompt, {"generations": [[{"text": "", "message": message}]]})

    add("chain", "LangGraph", {}, {"usage_metadata": CHAT_USAGE}, error)
    for n, (command, result, failed) in enumerate(steps):
        reply(content="", tool_calls=[{"id": f"c{n}", "name": "bash", "args": {"command": command}}])
        add(
            "tool",
            "bash",
            {"input": repr({"command": command})},
            {"output": result},
            result if failed else None,
        )
    reply(content=LAST_WORDS)
    return [runs[0][0], *(part for run in runs[1:] for part in run), runs[0][1]]


def langfuse(steps, tool_type="TOOL"):
    observations = []

    def add(kind, name, **fields):
        n = len(observations)
        place = {
            "id": f"o{n}",
            "traceId": "t1",
            "parentObservationId": "o0" if n else None,
            "startTime": at(n),
        }
        observations.append(place | {"type": kind, "name": name} | fields)

    def reply(message):
        usage = {"input": FRESH, "input_cache_read": CACHED, "output": OUTPUT, "total": TOTAL}
        prompt = [{"role": "user", "content": TASK}]
        add("GENERATION", "chat", model=MODEL, input=prompt, output=json.dumps(message), usageDetails=usage)

    add("GENERATION", "invoke_agent fixer", usageDetails={"total": TOTAL * (len(steps) + 1)})
    for n, (command, result, failed) in enumerate(steps):
        reply({"role": "assistant", "tool_calls": [call(f"c{n}", "bash", json.dumps({"command": command}))]})
        add(
            tool_type,
            "bash",
            input={"command": command},
            output=result,
            level="ERROR" if failed else "DEFAULT",
        )
    reply({"role": "assistant", "content": LAST_WORDS})
    return [{"trace": {"id": "t1", "release": "v2"}, "observations": observations[::-1]}]


WRITERS = {
    "Claude Code": claude_code,
    "Codex CLI": codex,
    "Gemini CLI": gemini_document,
    "Gemini CLI, lines": gemini_lines,
    "OpenHands": openhands,
    "OpenHands SDK": openhands_sdk,
    "SWE-agent": swe_agent,
    "mini-swe-agent": mini_swe_agent,
    "mini-swe-agent, fences": lambda steps: mini_swe_agent(steps, fenced=True),
    "ATIF": atif,
    "Inspect AI": inspect_ai,
    "LangSmith": langsmith,
    "Langfuse": langfuse,
    "Langfuse, plain spans": lambda steps: langfuse(steps, "SPAN"),
}


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(records[0], indent=1) if len(records) == 1 else lines(records))
    return path


def write_log(folder, name, steps):
    """Returns what to read."""
    records = WRITERS[name](steps)
    if name != "OpenHands SDK":
        return write(folder / "log.out", records)
    for number, event in enumerate(records):
        write(folder / "talk1" / "events" / f"event-{number:05}-{event['id']}.json", [event])
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "cache_read_tokens": CACHED}
    usages = [usage | {"response_id": f"r{n}"} for n in range(len(steps) + 1)]
    state = {
        "agent": {"llm": {"model": MODEL}},
        "stats": {"usage_to_metrics": {"agent": {"token_usages": usages}}},
    }
    return write(folder / "talk1" / "base_state.json", [state]).parent
