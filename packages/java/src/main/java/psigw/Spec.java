package psigw;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * A JSON object for the admin API. Each method changes it, and returns it for the next.
 *
 * @param <S> the class itself
 */
public abstract class Spec<S extends Spec<S>> {
    private final Map<String, Object> keys = new LinkedHashMap<>();

    Spec() {}

    /** Sets any key, by the API's own name. */
    public S with(String key, Object value) {
        keys.put(key, value);
        return Json.cast(this);
    }

    @Override
    public String toString() {
        return Json.write(keys);
    }

    /** Adds to a key whose value is an object. */
    S withEntry(String key, String name, Object value) {
        Map<String, Object> entries = Json.cast(keys.computeIfAbsent(key, absent -> new LinkedHashMap<>()));
        entries.put(name, value);
        return Json.cast(this);
    }

    Map<String, Object> keys() {
        return keys;
    }
}
