package psigw;

import java.util.List;

/** What must be true of a request for a stub to answer it. */
public final class When extends Conditions<When> {
    private When() {}

    /** Any request, until conditions are added. */
    public static When request() {
        return new When();
    }

    /** The remembered state has this value, where "*" is any and "" is none. */
    public When state(String key, String value) {
        return withEntry("state", key, value);
    }

    /** This is its whole body. */
    public When body(String body) {
        return with("body", body);
    }

    /** These elements, JSON fields and CSV columns of {@link #body} may have any value. */
    public When ignore(String... names) {
        return with("ignore", List.of(names));
    }

    /** It is a REST call that fits this URI template, such as "employee/{id}". */
    public When resource(String template) {
        return with("resource", template);
    }
}
