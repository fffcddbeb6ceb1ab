"""Drives an MCP server with the official Python SDK: a JSON script on stdin, results on stdout.

The script:

    era     "legacy": the initialize handshake, where the server sends elicitation requests; or
            "2026-07-28": server/discover, where the client retries after an InputRequiredResult
    server  {"command": [program, argument...]}, run in this process's directory and environment; or
            {"url": ..., "token": ...} for streamable HTTP
    elicitation   false leaves the capability undeclared (default true)
    steps   a list, each one of
        {"tool": NAME, "arguments": {...}, "answers": [ANSWER...]}
        {"read": URI}
        {"list": "tools" | "resources" | "resource_templates"}
        {"complete": URI_TEMPLATE, "argument": {"name": ..., "value": ...}, "context": {...}}
        {"run": [program, argument...]}     change something between two calls

An ANSWER is an elicitation result, such as {"action": "accept", "content": {"confirm": "yes"}}.
It may also hold "run": [program, argument...], which runs while the question is open, and
"after": seconds to wait first. A question with no answer left is declined.

In the 2026-07-28 era a tool step may steer the retry itself:

    "retry": false              return the InputRequiredResult as it is
    "state": TEXT | STEP_INDEX  be a retry that carries the step's first answer, with this
                                requestState, or with the one that an earlier step was given

The output is {"protocol", "instructions", "steps"}. Each step has "result" (as on the wire) or
"error"; "text" and "is_error"; and the "questions" and "progress" seen on the way.
"""

import json
import os
import sys

import anyio
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.oauth import BearerAuth

TIMEOUT_SECONDS = 120


def on_the_wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def elicit_result(answer):
    return types.ElicitResult(action=answer["action"], content=answer.get("content"))


class Driver:
    def __init__(self, script):
        self.script = script
        self.reports = []
        self.answers = []

    def client(self):
        server, auth = self.script["server"], None
        if "url" in server:
            target = server["url"]
            auth = BearerAuth(server["token"]) if "token" in server else None
        else:
            program, *arguments = server["command"]
            target = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        return Client(
            target,
            auth=auth,
            mode={"legacy": "legacy", "2026-07-28": "auto"}[self.script["era"]],
            elicitation_callback=self.answer if self.script.get("elicitation", True) else None,
            read_timeout_seconds=TIMEOUT_SECONDS,
            cache=None,
        )

    async def answer(self, _context, question):
        self.reports[-1]["questions"].append(
            {"message": question.message, "schema": on_the_wire(question).get("requestedSchema")}
        )
        answer = self.answers.pop(0) if self.answers else {"action": "decline"}
        if "run" in answer:
            await anyio.run_process(answer["run"])
        await anyio.sleep(answer.get("after", 0))
        return elicit_result(answer)

    async def note_progress(self, progress, total, message):
        self.reports[-1]["progress"].append(
            {"progress": progress, "total": total, "message": message}
        )

    def retry_fields(self, state):
        """The fields of a retry that answers the questions of the latest InputRequiredResult."""
        results = [report.get("result", {}) for report in self.reports]
        if isinstance(state, int):
            results, state = [results[state]], results[state]["requestState"]
        asked = [result["inputRequests"] for result in results if "inputRequests" in result]
        keys = asked[-1] if asked else ["confirm"]
        responses = {key: elicit_result(self.answers[0]) for key in keys}
        return {"request_state": state, "input_responses": responses}

    async def call_tool(self, client, step):
        name, arguments = step["tool"], step.get("arguments", {})
        if step.get("retry", True) and "state" not in step:
            return await client.call_tool(name, arguments, progress_callback=self.note_progress)
        retry = self.retry_fields(step["state"]) if "state" in step else {}
        return await client.session.call_tool(name, arguments, allow_input_required=True, **retry)

    async def perform(self, client, step):
        if "tool" in step:
            return on_the_wire(await self.call_tool(client, step))
        if "read" in step:
            return on_the_wire(await client.read_resource(step["read"]))
        if "list" in step:
            return on_the_wire(await getattr(client, f"list_{step['list']}")())
        if "complete" in step:
            template = types.ResourceTemplateReference(type="ref/resource", uri=step["complete"])
            return on_the_wire(
                await client.complete(template, step["argument"], step.get("context"))
            )
        finished = await anyio.run_process(step["run"])
        return {"content": [{"text": finished.stdout.decode()}]}

    async def take_step(self, client, step):
        report = {"questions": [], "progress": []}
        self.reports.append(report)
        self.answers = list(step.get("answers", []))
        try:
            result = await self.perform(client, step)
        except MCPError as error:
            report.update(
                error={"code": error.code, "message": error.message},
                text=error.message,
                is_error=True,
            )
        else:
            parts = result.get("content") or result.get("contents") or []
            report.update(
                result=result,
                text="\n".join(part["text"] for part in parts),
                is_error=result.get("isError", False),
            )

    async def run(self):
        async with self.client() as client:
            era, protocol = self.script["era"], client.protocol_version
            # The SDK falls back to the handshake without a word when discovery fails.
            if era not in ("legacy", protocol):
                raise RuntimeError(f"asked for {era}, but the server spoke {protocol}")
            for step in self.script["steps"]:
                await self.take_step(client, step)
            return {
                "protocol": protocol,
                "instructions": client.instructions,
                "steps": self.reports,
            }


if __name__ == "__main__":
    json.dump(anyio.run(Driver(json.load(sys.stdin)).run), sys.stdout)
