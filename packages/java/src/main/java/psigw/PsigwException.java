package psigw;

/** The gateway did not start, did not answer, or found a mistake in a call. */
public final class PsigwException extends RuntimeException {
    private static final long serialVersionUID = 1;

    PsigwException(String message) {
        super(message);
    }

    PsigwException(String message, Throwable cause) {
        super(message + ": " + cause, cause);
    }
}
