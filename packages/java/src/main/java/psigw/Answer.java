package psigw;

/**
 * The keys of an answer, which a stub and each reply of its sequence have.
 *
 * @param <S> the class itself
 */
public abstract class Answer<S extends Answer<S>> extends Trouble<S> {
    Answer() {}

    /** The reply, as a template. With an error, the handler's own text. */
    public S body(String body) {
        return with("body", body);
    }

    /** A REST reply's HTTP status. */
    public S status(int status) {
        return with("status", status);
    }

    /** In place of the Content-Type that fits the body. */
    public S contentType(String contentType) {
        return with("content_type", contentType);
    }

    /** Remembers state. The key and the value are templates. */
    public S set(String key, String value) {
        return withEntry("set", key, value);
    }
}
