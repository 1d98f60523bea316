package psigw;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a sender sent. A part that it lacks is null. */
public final class Request {
    private final Map<String, Object> fields;

    Request(Map<String, Object> fields) {
        this.fields = fields;
    }

    /** The requesting node. */
    public String node() {
        return Json.cast(fields.get("node"));
    }

    /** The operation's name, without its version. */
    public String operation() {
        return Json.cast(fields.get("operation"));
    }

    /** Such as "v1". */
    public String version() {
        return Json.cast(fields.get("version"));
    }

    /** The id that the gateway gave it. */
    public String transactionId() {
        return Json.cast(fields.get("transaction_id"));
    }

    /** The id that the sender gave it. */
    public String externalMessageId() {
        return Json.cast(fields.get("external_message_id"));
    }

    /** Why it was refused, such as "no-transaction". */
    public String reason() {
        return Json.cast(fields.get("reason"));
    }

    /** What was wrong with a refused request, and what to change. */
    public String explanation() {
        return Json.cast(fields.get("explanation"));
    }

    /** The body, decoded. */
    public String body() {
        return Json.cast(fields.get("body"));
    }

    /** What is allowed about it and will hurt, as explanations by rule. */
    public Map<String, String> lint() {
        List<Map<String, String>> warnings = Json.cast(fields.get("lint"));
        Map<String, String> byRule = new LinkedHashMap<>();
        warnings.forEach(warning -> byRule.put(warning.get("rule"), warning.get("explanation")));
        return byRule;
    }

    /** Any field, by the API's own name. */
    public Object get(String key) {
        return fields.get(key);
    }

    @Override
    public String toString() {
        String name = requireNonNullElse(operation(), "no operation") + (version() == null ? "" : "." + version());
        String sender = requireNonNullElse(node(), "no node") + " by " + get("connector");
        String outcome = reason() == null ? "accepted" : "refused, " + reason();

        List<String> lines = new ArrayList<>();
        lines.add(get("number") + ". " + name + " from " + sender + ": " + outcome);
        lines.add(requireNonNullElse(explanation(), ""));
        lint().forEach((rule, explanation) -> lines.add(rule + ": " + explanation));
        lines.add(requireNonNullElse(body(), "") + ((Boolean) get("body_truncated") ? "..." : ""));
        return lines.stream().map(Request::oneLine).filter(line -> !line.isEmpty()).collect(joining("\n   "));
    }

    /** A sender's text must not steer the terminal. */
    private static String oneLine(String text) {
        return text.replaceAll("[\\p{Cc} ]+", " ").trim();
    }
}
