"""Runs a real agent client against a scripted model, in a network that has only loopback.

    unshare --net --mount python3 agent.py PROGRAM ARGUMENT... < script.json

The script is {"main": CALLS, "subagent": CALLS}, and a call is {"name", "input"}, with "namespace" for Codex.
The model makes each call in order. A conversation whose prompt has SUBAGENT-JOB in it is the subagent's.
It prints {"main", "subagent"}, with what the model was given for each call, and "request", the text of
the main agent's last request. The endpoint is 127.0.0.1:8123.
"""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCRIPT = json.load(sys.stdin)
report = {"main": [], "subagent": [], "request": ""}


def next_call(request, prompts, results):
    """The next call, with an ID. None ends the turn."""
    # A request with no tools is a side job of the client's, such as naming the session.
    if not request.get("tools"):
        return None
    agent = "subagent" if "SUBAGENT-JOB" in json.dumps(prompts) else "main"
    report[agent] = results
    if agent == "main":
        report["request"] = json.dumps(request)
    if len(results) >= len(SCRIPT[agent]):
        return None
    return {"id": f"{agent}{len(results)}", **SCRIPT[agent][len(results)]}


def text_of(output):
    if isinstance(output, list):
        return "\n".join(part.get("text", "") for part in output)
    return output


def anthropic(request):
    messages = request["messages"]
    parts = [part for message in messages if isinstance(message["content"], list) for part in message["content"]]
    results = [text_of(part["content"]) for part in parts if part["type"] == "tool_result"]
    call = next_call(request, messages[0], results)
    block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}, "end_turn"
    if call:
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
        reason = "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{len(messages)}", "type": "message", "role": "assistant", "model": request["model"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(request):
    results = [text_of(item["output"]) for item in request["input"] if item.get("type") == "function_call_output"]
    call = next_call(request, [item for item in request["input"] if item.get("role") == "user"], results)
    item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": "done"}]}
    if call:
        item = {"type": "function_call", "call_id": call["id"], "name": call["name"]}
        item.update(arguments=json.dumps(call["input"]), namespace=call.get("namespace"))
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def gemini(request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    results = [answer.get("output") or answer.get("error") for answer in answers]
    call = next_call(request, request["contents"][0], results)
    part = {"functionCall": {"name": call["name"], "args": call["input"]}} if call else {"text": "done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def chat(request):
    # Copilot adds calls of its own, to fetch what a background command has printed.
    answers = [message for message in request["messages"] if message.get("tool_call_id", "").startswith(tuple(SCRIPT))]
    results = [text_of(answer["content"]) for answer in answers]
    call = next_call(request, [message for message in request["messages"] if message["role"] == "user"], results)
    delta, reason = {"content": "done"}, "stop"
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["input"])}
        delta = {"tool_calls": [{"index": 0, "id": call["id"], "type": "function", "function": function}]}
        reason = "tool_calls"
    choices = [{"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": reason}]
    return [{"id": "c", "choices": [{"index": 0, **choice}]} for choice in choices] + ["[DONE]"]


PROTOCOLS = {
    "/messages": anthropic,
    "/responses": responses,
    ":streamGenerateContent": gemini,
    "/chat/completions": chat,
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.split("?")[0]
        protocol = next((protocol for ending, protocol in PROTOCOLS.items() if path.endswith(ending)), None)
        self.send_response(200 if protocol else 404)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in protocol(request) if protocol else []:
            if protocol is anthropic:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


assert os.readlink("/proc/self/ns/mnt") != os.readlink(f"/proc/{os.getppid()}/ns/mnt")
assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
# An administrator's settings on this machine are no part of the test.
for directory in ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/github-copilot", "/etc/opencode"]:
    if os.path.isdir(directory):
        subprocess.run(["mount", "-t", "tmpfs", "lab", directory], check=True)
# Codex takes the user's shell from here, and not from SHELL.
with open("/etc/passwd") as users, tempfile.NamedTemporaryFile("w") as copy:
    copy.write(re.sub(r"(?m)^(root:.*:).*", rf"\1{os.environ['SHELL']}", users.read()))
    copy.flush()
    subprocess.run(["mount", "--bind", copy.name, "/etc/passwd"], check=True)
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
server = ThreadingHTTPServer(("127.0.0.1", 8123), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
client = subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=170)
print(json.dumps(report))
sys.exit(client.returncode)
