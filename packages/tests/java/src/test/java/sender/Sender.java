package sender;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** The code under test: a small sender. */
final class Sender {
    private Sender() {}

    static String send(String url, String operation, String body) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url + "/PSIGW/HttpListeningConnector"))
                .headers("Content-Type", "text/xml; charset=utf-8", "From", "PAYROLL", "OperationName", operation)
                .POST(HttpRequest.BodyPublishers.ofString(body))
                .build();
        return HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body();
    }
}
