package psigw;

/**
 * What must be true of a request. All that is given must hold.
 *
 * @param <S> the class itself
 */
public abstract class Conditions<S extends Conditions<S>> extends Spec<S> {
    Conditions() {}

    /** It comes from this node. */
    public S node(String node) {
        return with("node", node);
    }

    /** It is of this version. */
    public S version(String version) {
        return with("version", version);
    }

    /** This XPath 1.0 is true of its body. */
    public S xpath(String xpath) {
        return with("xpath", xpath);
    }

    /** Its JSON body has this value at this path. */
    public S json(String path, Object value) {
        return withEntry("json", path, value);
    }

    /** It has this header. */
    public S header(String name, String value) {
        return withEntry("headers", name, value);
    }

    /** This variable of its REST operation's URI template has this value. */
    public S path(String name, String value) {
        return withEntry("path", name, value);
    }

    /** Its query has this parameter. */
    public S query(String name, String value) {
        return withEntry("query", name, value);
    }
}
