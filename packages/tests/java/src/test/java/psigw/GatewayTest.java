package psigw;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Scanner;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GatewayTest {
    @ParameterizedTest
    @CsvSource({
        "Linux, amd64, linux-x86_64",
        "Linux, aarch64, linux-aarch64",
        "Mac OS X, x86_64, macos-x86_64",
        "Windows Server 2022, amd64, windows-x86_64"
    })
    void platformsAreNamedAsInTheJar(String osName, String osArch, String platform) {
        assertEquals(platform, Binary.platform(osName, osArch));
    }

    @Test
    void aFailedStartSaysWhy() {
        String message = assertThrows(PsigwException.class, () -> Gateway.start("--config=missing.toml")).getMessage();

        assertTrue(message.contains("missing.toml"), message);
    }

    @Test
    void aClosedGatewayDoesNotAnswer() {
        Gateway gateway = Gateway.start();
        gateway.close();

        assertThrows(PsigwException.class, gateway::requests);
    }

    @Test
    void theGatewayEndsWithARunThatIsKilled() throws Exception {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        String classPath = System.getProperty("java.class.path");
        Process run = new ProcessBuilder(java, "-cp", classPath, Run.class.getName()).start();
        Space gateway = new Space("", new Scanner(run.getInputStream()).nextLine());
        assertEquals(List.of(), gateway.requests());

        run.toHandle().destroyForcibly();
        run.waitFor();

        // A gateway that lived on would answer this after a minute.
        Expect silence = Expect.anything().noRefusals().within(Duration.ofMinutes(1));
        assertThrows(PsigwException.class, () -> gateway.verify(silence));
    }

    static class Run {
        public static void main(String[] arguments) throws IOException {
            System.out.println(Gateway.start().adminUrl());
            System.in.read();
        }
    }
}
