package psigw;

/** One answer in a stub's sequence. */
public final class Reply extends Answer<Reply> {
    private Reply() {}

    /** Answers with this template. */
    public static Reply of(String body) {
        return new Reply().body(body);
    }

    /** Answers with the PeopleSoft error of this reason. */
    public static Reply ofError(String reason) {
        return new Reply().error(reason);
    }
}
