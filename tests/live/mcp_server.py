"""A real MCP server on standard input and output."""

from mcp import types

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("restaurants")


@server.tool()
def menu() -> dict:
    return {"restaurants": [{"name": "Linden Kitchen", "price": 24.5}, {"name": "Spree Garden", "price": 31}]}


@server.tool()
def reserve() -> str:
    raise RuntimeError("no tables left")


def result(*content, **fields):
    return types.CallToolResult.model_validate({"content": content, **fields})


@server.tool()
def invoice() -> types.CallToolResult:
    document = {"uri": "file:///invoice.txt", "text": "Invoice INV-88231, total 412.50 EUR"}
    return result({"type": "resource", "resource": document})


@server.tool()
def parcel() -> types.CallToolResult:
    return result({"type": "text", "text": "Found one."}, structuredContent={"id": "PX-5521", "kg": 18.4})


@server.tool()
def scan() -> types.CallToolResult:
    return result({"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"})


if __name__ == "__main__":
    server.run()
