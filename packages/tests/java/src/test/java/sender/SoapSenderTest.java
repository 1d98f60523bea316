package sender;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.xml.ws.soap.SOAPFaultException;
import java.io.IOException;
import java.net.URI;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import psigw.Expect;
import psigw.Fault;
import psigw.PsigwTest;
import psigw.Space;
import sender.generated.CIPERSON;
import sender.generated.CIPERSONPortType;
import sender.generated.CreateCompIntfcPERSON;
import sender.generated.GetCompIntfcPERSON;

/** A sender whose client JAX-WS generated from the WSDL that psigw serves. */
@PsigwTest(config = "../psigw.toml")
class SoapSenderTest {
    private CIPERSONPortType people;

    @BeforeEach
    void connect(Space psigw) throws IOException {
        // A space's WSDL has that space's address in it.
        URI wsdl = URI.create(psigw.url() + "/PSIGW/PeopleSoftServiceListeningConnector/CI_PERSON.1.wsdl");
        people = new CIPERSON(wsdl.toURL()).getCIPERSONPort();
    }

    @Test
    void aPersonIsCreated(Space psigw) {
        CreateCompIntfcPERSON person = new CreateCompIntfcPERSON();
        person.setEMPLID("KU0007");
        person.setNAME("Example Seven");

        people.ciPERSONC(person);

        psigw.verify(Expect.operation("CI_PERSON_C").xpath("//EMPLID = 'KU0007'").count(1).noRefusals());
        assertThat(psigw.records("PERSON")).extracting(row -> row.get("EMPLID")).containsExactly("KU0001", "KU0007");
    }

    @Test
    void aPersonIsRead() {
        assertThat(nameOf("KU0001")).isEqualTo("Example One");
    }

    @Test
    void aRefusalIsASoapFault(Space psigw) {
        psigw.fault(Fault.operation("CI_PERSON_G").error("no-transaction"));

        assertThatThrownBy(() -> nameOf("KU0001")).isInstanceOf(SOAPFaultException.class);
    }

    private String nameOf(String emplid) {
        GetCompIntfcPERSON key = new GetCompIntfcPERSON();
        key.setEMPLID(emplid);
        return people.ciPERSONG(key).getNAME();
    }
}
