package psigw;

import java.util.List;

/** A stand-in for an operation's handler. */
public final class Stub extends Answer<Stub> {
    private Stub() {}

    /** Handles NAME or NAME.version. */
    public static Stub operation(String operation) {
        return new Stub().with("operation", operation);
    }

    /** Answers only such requests. */
    public Stub when(When when) {
        return with("when", when);
    }

    /** One reply for each call in turn. The last repeats. */
    public Stub sequence(Reply... replies) {
        return with("sequence", List.of(replies));
    }

    /** It is used up after this many calls. */
    public Stub times(int times) {
        return with("times", times);
    }

    /** With false, bodies are sent as written. */
    public Stub template(boolean template) {
        return with("template", template);
    }
}
