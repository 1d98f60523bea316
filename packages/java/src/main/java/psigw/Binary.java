package psigw;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** The program to run: a temporary copy of the jar's, unless PSIGW_BINARY names another. */
final class Binary implements AutoCloseable {
    private final Path path;
    private final boolean isCopy;

    private Binary(Path path, boolean isCopy) {
        this.path = path;
        this.isCopy = isCopy;
    }

    static Binary find() throws IOException {
        String chosen = System.getenv("PSIGW_BINARY");
        if (chosen != null && !chosen.isEmpty()) {
            return new Binary(Path.of(chosen), false);
        }

        String platform = platform(System.getProperty("os.name"), System.getProperty("os.arch"));
        String name = platform.startsWith("windows") ? "psigw.exe" : "psigw";
        try (InputStream bytes = Binary.class.getResourceAsStream("bin/" + platform + "/" + name)) {
            if (bytes == null) {
                throw new PsigwException("This jar has no psigw for " + platform
                        + ". Use one that was built for it, or set PSIGW_BINARY.");
            }

            // Only its owner may enter the folder.
            Path copy = Files.createTempDirectory("psigw").resolve(name);
            Files.copy(bytes, copy);
            copy.toFile().setExecutable(true);
            return new Binary(copy, true);
        }
    }

    /** The name that packages/build gives this system and processor. */
    static String platform(String osName, String osArch) {
        String system = osName.toLowerCase(Locale.ROOT).split(" ")[0].replace("mac", "macos");
        return system + "-" + osArch.replace("amd64", "x86_64");
    }

    Path path() {
        return path;
    }

    /** Deletes a copy. Windows refuses while it runs, and other systems do not mind. */
    @Override
    public void close() {
        if (isCopy && path.toFile().delete()) {
            path.getParent().toFile().delete();
        }
    }
}
