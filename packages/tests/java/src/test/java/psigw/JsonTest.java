package psigw;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class JsonTest {
    private final Random random = new Random(1);

    @Test
    void readsEveryForm() {
        String json = " { \"a\" : [ -7, 0.5, 1e3, true, false, null, {}, \"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\" ] } ";

        List<?> values = Arrays.asList(-7L, 0.5, 1000.0, true, false, null, Map.of(), "\"\\/\b\f\n\r\té");
        assertEquals(Map.of("a", values), JsonReader.read(json));
    }

    @Test
    void whatIsWrittenIsReadBack() {
        for (int i = 0; i < 2000; i++) {
            Object value = anyValue(3);
            assertEquals(value, JsonReader.read(Json.write(value)));
        }
    }

    @Test
    void aReplyThatIsCutOffIsRefused() {
        for (int i = 0; i < 2000; i++) {
            String json = Json.write(Arrays.asList(anyValue(3), 1));
            assertThrows(PsigwException.class, () -> JsonReader.read(json.substring(0, random.nextInt(json.length()))));
        }
    }

    private Object anyValue(int depth) {
        List<Object> list = new ArrayList<>();
        Map<String, Object> map = new HashMap<>();
        for (int count = random.nextInt(depth + 1); count > 0; count--) {
            list.add(anyValue(depth - 1));
            map.put(anyText(), list.get(0));
        }

        double number = random.nextGaussian() * Math.pow(10, random.nextInt(40) - 20);
        Object[] values = {null, random.nextBoolean(), random.nextLong() / 10, number, anyText(), list, map};
        return values[random.nextInt(values.length)];
    }

    private String anyText() {
        int[] letters = "a\"\\/u0\0\n\u001f é𝄞".codePoints().toArray();
        StringBuilder text = new StringBuilder();
        random.ints(random.nextInt(6), 0, letters.length).forEach(at -> text.appendCodePoint(letters[at]));
        return text.toString();
    }
}
