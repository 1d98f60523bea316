package sender;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static sender.Sender.send;

import java.io.IOException;
import java.time.Duration;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import psigw.Expect;
import psigw.Fault;
import psigw.Message;
import psigw.PsigwException;
import psigw.PsigwTest;
import psigw.Reply;
import psigw.Request;
import psigw.Space;
import psigw.Stub;
import psigw.When;

@PsigwTest(config = "../psigw.toml")
class ClientTest {
    @Test
    void aStubAnswersTheRequestsThatItMatches(Space psigw) throws Exception {
        psigw.stub(Stub.operation("GET_PERSON").body("<NOBODY/>"));
        psigw.stub(Stub.operation("GET_PERSON")
                .when(When.request().xpath("//ID = 7").header("From", "PAYROLL"))
                .delay(Duration.ZERO, Duration.ofMillis(1))
                .sequence(Reply.of("<NAME id=\"7\">Zoë</NAME>"), Reply.ofError("no-transaction")));

        assertThat(send(psigw.url(), "GET_PERSON.v1", "<ID>8</ID>")).contains("<NOBODY/>");
        assertThat(send(psigw.url(), "GET_PERSON.v1", "<ID>7</ID>")).contains("<NAME id=\"7\">Zoë</NAME>");
        assertThat(send(psigw.url(), "GET_PERSON.v1", "<ID>7</ID>")).contains("158,505");
    }

    @Test
    void aFaultBreaksTheConnection(Space psigw) {
        psigw.fault(Fault.anyOperation().breaks(Fault.Break.LOSE_ACK).times(1));

        assertThatThrownBy(() -> send(psigw.url(), "HIRE.v1", "<A/>")).isInstanceOf(IOException.class);
        psigw.verify(Expect.operation("HIRE").count(1).noRefusals());
    }

    @Test
    void aFailedVerifySaysWhatDidArrive(Space psigw) throws Exception {
        send(psigw.url(), "HIRE.v1", "<ID>KU0008</ID>");

        assertThatThrownBy(() -> psigw.verify(Expect.operation("HIRE").xpath("//ID = 'KU0007'")))
                .isInstanceOf(AssertionError.class)
                .hasMessageContaining("KU0008");
    }

    @Test
    void aMistakeInACallIsNoAssertion(Space psigw) {
        assertThatThrownBy(() -> psigw.verify(Expect.operation("HIRE").with("cuont", 1)))
                .isInstanceOf(PsigwException.class)
                .hasMessageContaining("cuont");
    }

    @Test
    void requestsAreListedAndFiltered(Space psigw) throws Exception {
        send(psigw.url(), "HIRE.v1", "<ID>7</ID>");
        send(psigw.url(), "FIRE.v1", "<A/>");

        assertThat(psigw.requests()).extracting(Request::reason).containsExactly(null, "no-transaction");
        assertThat(psigw.requests("HIRE")).extracting(Request::body).containsExactly("<ID>7</ID>");
    }

    @Test
    void rowsAreReplacedUntilAReset(Space psigw) {
        psigw.setRecords("PERSON", List.of(Map.of("EMPLID", "KU0002", "HIRE_DT", LocalDate.of(2020, 7, 14))));
        assertThat(psigw.records("PERSON")).extracting(row -> row.get("HIRE_DT")).containsExactly("2020-07-14");

        psigw.reset();
        assertThat(psigw.records("PERSON")).containsExactly(
                Map.of("EMPLID", "KU0001", "NAME", "Example One", "FTE", 0.5, "HIRE_DT", "2015-08-17"));
    }

    @Test
    void aPublishedMessageIsDelivered(Space psigw) {
        Message message = Message.operation("PERSON_SYNC.v1").to("LAKE");

        assertThat(psigw.publish(message, Duration.ofMinutes(1)).targets()).containsExactly("LAKE");
    }

    @Test
    void aFullSyncHasAHeaderTheRowsAndATrailer(Space psigw) {
        assertThat(psigw.sync("PERSON", "PERSON_ROWS.v1", Duration.ofMinutes(1))).isEqualTo(3);
    }

    @Test
    void aSyncOfChangesHasAMessageForEach(Space psigw) {
        String changes = "EMPLID,NAME,FTE,HIRE_DT\nKU0001,Renamed,0.5,2015-08-17\n";

        assertThat(psigw.sync("PERSON", "PERSON_ROWS.v1", changes, Duration.ofMinutes(1))).isEqualTo(1);
    }

    @Test
    void aMessageThatIsNotDeliveredFailsTheTest(Space psigw) {
        psigw.api("POST", "pause", Map.of("scope", "node", "name", "ASLEEP"));

        assertThatThrownBy(() -> psigw.publish(Message.operation("PERSON_SYNC.v1").to("ASLEEP"), Duration.ofMillis(10)))
                .isInstanceOf(AssertionError.class)
                .hasMessageContaining("paused");
    }
}
