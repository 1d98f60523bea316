package sender;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.fail;
import static sender.Sender.send;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.testkit.engine.EngineTestKit;
import org.junit.platform.testkit.engine.Event;
import org.junit.platform.testkit.engine.Events;
import psigw.Expect;
import psigw.Gateway;
import psigw.PsigwTest;
import psigw.Space;

/** Each test is a run of JUnit over the classes below, which Maven itself passes over. */
class ExtensionTest {
    private static final Set<Gateway> GATEWAYS = ConcurrentHashMap.newKeySet();

    @Test
    void oneGatewayServesARunWithAFreshSpaceForEachTest() {
        run(Sends.class, SendsToo.class).assertStatistics(tests -> tests.succeeded(8).failed(0));

        assertThat(GATEWAYS).hasSize(1);
        assertThatThrownBy(GATEWAYS.iterator().next()::requests).hasMessageContaining("does not answer");
    }

    @Test
    void aFailureCarriesTheRequests() {
        Event failed = run(Fails.class).failed().list().get(0);

        assertThat(failed.getRequiredPayload(TestExecutionResult.class).getThrowable().orElseThrow())
                .hasMessage("its own message")
                .hasStackTraceContaining("1. person_sync.v1 from PAYROLL by http: refused, no-transaction")
                .hasStackTraceContaining("Only the case differs");
    }

    private static Events run(Class<?>... classes) {
        return EngineTestKit.engine("junit-jupiter")
                .configurationParameter("junit.jupiter.execution.parallel.enabled", "true")
                .configurationParameter("junit.jupiter.execution.parallel.mode.default", "concurrent")
                .selectors(Stream.of(classes).map(DiscoverySelectors::selectClass).toArray(DiscoverySelector[]::new))
                .execute()
                .testEvents();
    }

    @PsigwTest
    static class Sends {
        @BeforeAll
        static void note(Gateway gateway) {
            GATEWAYS.add(gateway);
        }

        @BeforeEach
        void sendOne(Space psigw) throws Exception {
            send(psigw.url(), "PERSON_SYNC.v1", "<A/>");
        }

        @RepeatedTest(3)
        void seesOne(Space psigw) {
            psigw.verify(Expect.operation("PERSON_SYNC").count(1));
        }

        @Nested
        class Inside {
            @Test
            void seesOne(Space psigw) {
                psigw.verify(Expect.operation("PERSON_SYNC").count(1));
            }
        }
    }

    static class SendsToo extends Sends {}

    static class Fails {
        @Test
        @PsigwTest
        void fails(Space psigw) throws Exception {
            send(psigw.url(), "person_sync.v1", "<A/>");
            fail("its own message");
        }
    }
}
