package psigw;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** One test's view of a gateway, with its own journal, stubs, faults and rows. */
public class Space implements AutoCloseable {
    private static final HttpClient HTTP = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private static final System.Logger LOG = System.getLogger("psigw");
    // The gateway waits for at most ten minutes.
    private static final Duration TIMEOUT = Duration.ofMinutes(11);
    private static final String REPORT_QUERY = "limit=20&max_body=300";

    private final String url;
    private final String adminUrl;

    Space(String url, String adminUrl) {
        this.url = url;
        this.adminUrl = adminUrl;
    }

    /** What a sender puts before {@code /PSIGW/}. */
    public String url() {
        return url;
    }

    /** Where the admin API is. */
    public String adminUrl() {
        return adminUrl;
    }

    /** Answers an operation's calls. The last stub added that matches wins. */
    public void stub(Stub stub) {
        warn(api("POST", "stubs", stub));
    }

    /** Strikes requests that would have been accepted. */
    public void fault(Fault fault) {
        warn(api("POST", "faults", fault));
    }

    /** Throws an {@link AssertionError} that says what did arrive, unless this did. */
    public void verify(Expect expected) {
        Map<String, Object> verdict = api("POST", "verify", expected);
        assertOk(verdict);
        warn(verdict);
    }

    /** What arrived, oldest first. */
    public List<Request> requests() {
        return requestsOf(api("GET", "requests", null));
    }

    /** What arrived for one operation, oldest first. */
    public List<Request> requests(String operation) {
        return requestsOf(api("GET", "requests?operation=" + encode(operation), null));
    }

    /** A record's rows, in key order. A value is a String, a Long, a Double or null. */
    public List<Map<String, Object>> records(String name) {
        return Json.cast(api("GET", "records/" + encode(name), null).get("rows"));
    }

    /** Replaces a record's rows. A LocalDate is sent as its text. */
    public void setRecords(String name, List<? extends Map<String, ?>> rows) {
        api("PUT", "records/" + encode(name), Map.of("rows", rows));
    }

    /** Publishes as the local node. */
    public Published publish(Message message) {
        return new Published(api("POST", "publish", message));
    }

    /** Publishes, and throws an {@link AssertionError} unless the message is delivered in this time. */
    public Published publish(Message message, Duration within) {
        Published published = publish(message);

        // A synchronous message has been delivered by now.
        if (published.reply() == null) {
            awaitDelivery(List.of(published.transactionId()), within);
        }
        return published;
    }

    /** Publishes all of a record's rows, and returns the number of messages once they are delivered. */
    public int sync(String record, String operation, Duration within) {
        return publishRows(record, Map.of("operation", operation, "full", Map.of()), within);
    }

    /** The same, for the differences between the record's rows and the text of a CSV file. */
    public int sync(String record, String operation, String changes, Duration within) {
        return publishRows(record, Map.of("operation", operation, "changes", changes), within);
    }

    /** Forgets the journal, the state, changed rows, and added stubs and faults. Cancels what is undelivered. */
    public void reset() {
        api("POST", "reset?cancel=true", Map.of());
    }

    /** The latest requests with their explanations, for a person to read. */
    public String report() {
        Map<String, Object> journal = api("GET", "requests?" + REPORT_QUERY, null);
        List<Request> requests = requestsOf(journal);
        if (requests.isEmpty()) {
            return "No request arrived at " + url;
        }

        String heading = "Requests at " + url + " (" + requests.size() + " of " + journal.get("total") + "):\n";
        return requests.stream().map(Request::toString).collect(Collectors.joining("\n", heading, ""));
    }

    /** Calls any route under {@code /api/}. JSON is maps and lists, and the body may be null. */
    public Map<String, Object> api(String method, String route, Object body) {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(adminUrl + "/api/" + route))
                .method(method, body == null ? BodyPublishers.noBody() : BodyPublishers.ofString(Json.write(body)))
                .header("Content-Type", "application/json")
                .timeout(TIMEOUT);
        String token = System.getenv("PSIGW_TOKEN");
        if (token != null && !token.isEmpty()) {
            request.header("Authorization", "Bearer " + token);
        }

        HttpResponse<String> response = send(request.build());
        Map<String, Object> reply = Json.cast(JsonReader.read(response.body()));
        if (response.statusCode() >= 400) {
            throw new PsigwException((String) reply.get("error"));
        }
        return reply;
    }

    /** Frees this space's place in the gateway. */
    @Override
    public void close() {
        api("DELETE", "space?cancel=true", null);
    }

    @Override
    public String toString() {
        return url;
    }

    private HttpResponse<String> send(HttpRequest request) {
        try {
            return HTTP.send(request, BodyHandlers.ofString(UTF_8));
        } catch (IOException error) {
            throw new PsigwException("psigw does not answer at " + adminUrl, error);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new PsigwException("The call to psigw was interrupted", error);
        }
    }

    private static List<Request> requestsOf(Map<String, Object> journal) {
        List<Map<String, Object>> requests = Json.cast(journal.get("requests"));
        return requests.stream().map(Request::new).collect(Collectors.toList());
    }

    private static void assertOk(Map<String, Object> verdict) {
        if (!(Boolean) verdict.get("ok")) {
            Object warning = verdict.get("warning");
            throw new AssertionError(verdict.get("explanation") + (warning == null ? "" : "\n" + warning));
        }
    }

    private static void warn(Map<String, Object> reply) {
        if (reply.get("warning") != null) {
            LOG.log(System.Logger.Level.WARNING, reply.get("warning"));
        }
    }

    private int publishRows(String record, Map<String, ?> request, Duration within) {
        Map<String, Object> synced = api("POST", "records/" + encode(record) + "/publish", request);
        awaitDelivery(Json.cast(synced.get("transaction_ids")), within);
        return ((Number) synced.get("messages")).intValue();
    }

    private void awaitDelivery(List<String> ids, Duration within) {
        assertOk(api("POST", "wait", Map.of("transaction_ids", ids, "within", within)));
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }
}
