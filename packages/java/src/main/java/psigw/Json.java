package psigw;

import java.time.Duration;
import java.time.LocalDate;
import java.util.Collection;
import java.util.Map;
import java.util.stream.Collectors;

/** Writes JSON. With {@link JsonReader}, it spares the user's tests a second JSON library. */
final class Json {
    private Json() {}

    static String write(Object value) {
        if (value == null || value instanceof Boolean || value instanceof Number) {
            return String.valueOf(value);
        }
        if (value instanceof CharSequence || value instanceof LocalDate) {
            return quote(value.toString());
        }
        if (value instanceof Duration) {
            return quote(text((Duration) value));
        }
        if (value instanceof Spec) {
            return write(((Spec<?>) value).keys());
        }
        if (value instanceof Collection) {
            return ((Collection<?>) value).stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof Map) {
            return ((Map<?, ?>) value).entrySet().stream()
                    .map(entry -> quote(entry.getKey().toString()) + ":" + write(entry.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        throw new IllegalArgumentException("psigw takes text, numbers and dates, and not " + value.getClass());
    }

    /** A duration as the gateway reads one. */
    static String text(Duration duration) {
        return duration.toMillis() + "ms";
    }

    /** For a value whose shape the admin API promises. */
    @SuppressWarnings("unchecked")
    static <T> T cast(Object value) {
        return (T) value;
    }

    private static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char letter : text.toCharArray()) {
            if (letter == '"' || letter == '\\') {
                quoted.append('\\').append(letter);
            } else if (letter < ' ') {
                quoted.append(String.format("\\u%04x", (int) letter));
            } else {
                quoted.append(letter);
            }
        }
        return quoted.append('"').toString();
    }
}
