# Starts our MCP server, "$@", for Copilot. Copilot first asks for a newer protocol and soon gives up
# waiting. A server that answers late then refuses the older one, so this declines at once.
IFS= read -r first
case $first in
*'"server/discover"'*)
    id=${first#*'"id":'}
    printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}\n' "${id%%[,\}]*}"
    exec "$@"
    ;;
esac
{ printf '%s\n' "$first" && exec cat; } | "$@"
