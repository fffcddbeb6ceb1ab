"""Runs a real agent client against a scripted model, in a network that has only loopback.

    unshare --net python3 agent.py PROGRAM ARGUMENT... < steps.json

Each step is {"shell": LINE} or {"mcp": LINE}, and the model calls that tool with it, in order.
It prints what the model was given for each, as a JSON list. The endpoint is 127.0.0.1:8123.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STEPS = json.load(sys.stdin)
results = []


def next_step(seen, has_tools):
    """A request with no tools is a side job of the client's, such as naming the session."""
    if not has_tools:
        return None, None
    results[:] = seen
    step = STEPS[len(seen)] if len(seen) < len(STEPS) else {None: None}
    return next(iter(step.items()))


def text_of(output):
    if isinstance(output, list):
        return "\n".join(part.get("text", "") for part in output)
    return output


def responses(request):
    seen = [text_of(it["output"]) for it in request["input"] if it.get("type") == "function_call_output"]
    tool, line = next_step(seen, request.get("tools"))
    item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": "done"}]}
    if tool:
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": line, "yield_time_ms": 30000})}
        if tool == "mcp":
            call = {"name": "docker_bash", "namespace": "mcp__dtool", "arguments": json.dumps({"command": line})}
        item = {"type": "function_call", "call_id": f"call{len(seen)}", **call}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def gemini(request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    tool, line = next_step([it.get("output") or it.get("error") for it in answers], request.get("tools"))
    name = {"shell": "run_shell_command", "mcp": "mcp_dtool_docker_bash"}.get(tool)
    part = {"functionCall": {"name": name, "args": {"command": line}}} if tool else {"text": "done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def chat(request):
    seen = [text_of(it["content"]) for it in request["messages"] if it["role"] == "tool"]
    tool, line = next_step(seen, request.get("tools"))
    delta, reason = {"content": "done"}, "stop"
    if tool:
        name, more = ("bash", {"description": "a step"}) if tool == "shell" else ("dtool_docker_bash", {})
        function = {"name": name, "arguments": json.dumps({"command": line, **more})}
        delta = {"tool_calls": [{"index": 0, "id": f"call{len(seen)}", "type": "function", "function": function}]}
        reason = "tool_calls"
    choices = [{"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": reason}]
    return [{"id": "c", "choices": [{"index": 0, **choice}]} for choice in choices] + ["[DONE]"]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        ways = {"/responses": responses, ":streamGenerateContent": gemini, "/chat/completions": chat}
        way = next((way for part, way in ways.items() if part in self.path), None)
        self.send_response(200 if way else 404)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in way(request) if way else []:
            self.wfile.write(f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
server = ThreadingHTTPServer(("127.0.0.1", 8123), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
client = subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=170)
print(json.dumps(results))
sys.exit(client.returncode)
