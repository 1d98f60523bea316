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

    /** The HTTP status of a REST reply, or of a raw one. */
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

    /** The status, headers and body are the whole reply of this connector, such as "rest", and are sent as they are. */
    public S raw(String connector) {
        return with("raw", connector);
    }

    /** A header of a raw reply. */
    public S header(String name, String value) {
        return withEntry("headers", name, value);
    }

    /** In place of a body: the bytes of a raw reply that is not text. */
    public S bodyBase64(String base64) {
        return with("body_base64", base64);
    }
}
