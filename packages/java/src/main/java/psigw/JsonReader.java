package psigw;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the gateway's JSON into maps, lists, strings, Booleans, Longs, Doubles and null. */
final class JsonReader {
    private static final Pattern NUMBER = Pattern.compile("-?\\d+(\\.\\d+)?([eE][-+]?\\d+)?");
    private static final Pattern LONG = Pattern.compile("-?\\d{1,18}");
    private static final String ESCAPES = "\"\\/bfnrt";
    private static final String ESCAPED = "\"\\/\b\f\n\r\t";

    private final String text;
    private int at;

    private JsonReader(String text) {
        this.text = text;
    }

    static Object read(String text) {
        try {
            return new JsonReader(text).value();
        } catch (IndexOutOfBoundsException | IllegalArgumentException error) {
            throw new PsigwException("The reply is not JSON", error);
        }
    }

    private Object value() {
        if (take("{")) {
            Map<String, Object> object = new LinkedHashMap<>();
            eachUntil("}", () -> object.put(key(), value()));
            return object;
        }
        if (take("[")) {
            List<Object> array = new ArrayList<>();
            eachUntil("]", () -> array.add(value()));
            return array;
        }
        if (take("\"")) {
            return restOfString();
        }
        if (take("true")) {
            return true;
        }
        if (take("false")) {
            return false;
        }
        return take("null") ? null : number();
    }

    private void eachUntil(String end, Runnable readItem) {
        if (take(end)) {
            return;
        }
        do {
            readItem.run();
        } while (take(","));
        expect(end);
    }

    private String key() {
        expect("\"");
        String key = restOfString();
        expect(":");
        return key;
    }

    private String restOfString() {
        StringBuilder string = new StringBuilder();
        for (char letter = text.charAt(at++); letter != '"'; letter = text.charAt(at++)) {
            string.append(letter == '\\' ? restOfEscape() : letter);
        }
        return string.toString();
    }

    private char restOfEscape() {
        char kind = text.charAt(at++);
        if (kind != 'u') {
            return ESCAPED.charAt(ESCAPES.indexOf(kind));
        }
        at += 4;
        return (char) Integer.parseInt(text, at - 4, at, 16);
    }

    private Number number() {
        Matcher number = NUMBER.matcher(text).region(at, text.length());
        if (!number.lookingAt()) {
            throw new IllegalArgumentException("no value at " + at);
        }
        at = number.end();

        if (LONG.matcher(number.group()).matches()) {
            return Long.valueOf(number.group());
        }
        return Double.valueOf(number.group());
    }

    private void expect(String token) {
        if (!take(token)) {
            throw new IllegalArgumentException("no " + token + " at " + at);
        }
    }

    private boolean take(String token) {
        while (Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        boolean isNext = text.startsWith(token, at);
        if (isNext) {
            at += token.length();
        }
        return isNext;
    }
}
