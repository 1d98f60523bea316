package psigw;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ExtensionContext.Store;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolutionException;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.platform.commons.support.AnnotationSupport;

/** What {@link PsigwTest} does. */
final class PsigwExtension implements ParameterResolver, AfterEachCallback {
    private static final Namespace NAMESPACE = Namespace.create(PsigwExtension.class);

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return Space.class.isAssignableFrom(parameter.getParameter().getType());
    }

    @Override
    public Space resolveParameter(ParameterContext parameter, ExtensionContext context) {
        if (parameter.getParameter().getType() == Gateway.class) {
            return gateway(context);
        }
        if (context.getTestMethod().isEmpty()) {
            throw new ParameterResolutionException(
                    "A Space belongs to one test. Take it in the test or in a @BeforeEach method, or take a Gateway.");
        }

        Gateway gateway = gateway(context);
        return context.getStore(NAMESPACE).getOrComputeIfAbsent(Space.class, key -> gateway.space(), Space.class);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        try (Space space = context.getStore(NAMESPACE).remove(Space.class, Space.class)) {
            if (space != null) {
                context.getExecutionException().ifPresent(failure -> failure.addSuppressed(new Report(space.report())));
            }
        }
    }

    private static Gateway gateway(ExtensionContext context) {
        PsigwTest settings = settings(context);
        List<String> flags = new ArrayList<>(List.of(settings.args()));
        if (!settings.config().isEmpty()) {
            flags.add("--config=" + settings.config());
        }
        if (!settings.data().isEmpty()) {
            flags.add("--data=" + settings.data());
        }

        Store run = context.getRoot().getStore(NAMESPACE);
        return run.getOrComputeIfAbsent(flags, Running::new, Running.class).gateway;
    }

    /** The nearest annotation: on the method, its class, or a class around that. */
    private static PsigwTest settings(ExtensionContext context) {
        Optional<PsigwTest> own = AnnotationSupport.findAnnotation(context.getElement(), PsigwTest.class);
        return own.orElseGet(() -> settings(context.getParent().orElseThrow()));
    }

    /** JUnit closes it when the run ends. Before 5.13 it knows only the first of these interfaces. */
    @SuppressWarnings("deprecation")
    private static final class Running implements Store.CloseableResource, AutoCloseable {
        private final Gateway gateway;

        Running(List<String> flags) {
            gateway = Gateway.start(flags.toArray(new String[0]));
        }

        @Override
        public void close() {
            gateway.close();
        }
    }

    /** Rides on a test's failure, so that every tool that shows the failure shows the requests. */
    private static final class Report extends Exception {
        private static final long serialVersionUID = 1;

        Report(String text) {
            super(text, null, false, false);
        }
    }
}
