package psigw;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A running gateway. As a space, it is the one with no name. */
public final class Gateway extends Space {
    // The gateway exits when its standard input closes, which the system sees to however this process ends.
    private static final List<String> SERVE = List.of(
            "serve", "--exit-with-stdin", "--store", "memory", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0");
    private static final Pattern READY = Pattern.compile("psigw is ready: senders (\\S+) admin (\\S+)");

    private final Process process;
    private final Binary binary;

    private Gateway(String url, String adminUrl, Process process, Binary binary) {
        super(url, adminUrl);
        this.process = process;
        this.binary = binary;
    }

    /** Starts a gateway on free ports, with these flags of {@code psigw serve}, such as {@code --config=psigw.toml}. */
    public static Gateway start(String... flags) {
        // A copy is deleted as soon as it runs, so that a killed run leaves no file.
        try (Binary binary = Binary.find()) {
            List<String> command = new ArrayList<>(List.of(binary.path().toString()));
            command.addAll(SERVE);
            command.addAll(List.of(flags));

            Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
            Matcher ready = readyLine(process);
            return new Gateway(ready.group(1), ready.group(2), process, binary);
        } catch (IOException error) {
            throw new PsigwException("psigw did not start", error);
        }
    }

    /** A fresh space, which sees nothing of any other. */
    public Space space() {
        String prefix = "/s/" + UUID.randomUUID().toString().replace("-", "");
        return new Space(url() + prefix, adminUrl() + prefix);
    }

    /** Ends the gateway. */
    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
        binary.close();
    }

    /** Closes the output afterwards, so that a log which nobody reads cannot fill the pipe. */
    private static Matcher readyLine(Process process) throws IOException {
        StringBuilder log = new StringBuilder();
        try (BufferedReader output = new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8))) {
            for (String line = output.readLine(); line != null; line = output.readLine()) {
                Matcher ready = READY.matcher(line);
                if (ready.find()) {
                    return ready;
                }
                log.append('\n').append(line);
            }
        }

        int status = process.onExit().join().exitValue();
        throw new PsigwException("psigw did not start (exit status " + status + "):" + log);
    }
}
