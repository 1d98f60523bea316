<?xml version="1.0"?>
<PERSON_SYNC>
  <FieldTypes>
    <PERSON class="R">
      <EMPLID type="CHAR"/>
      <NAME type="CHAR"/>
      <COMPANY type="CHAR"/>
      <STATUS type="CHAR"/>
    </PERSON>
    <PSCAMA class="R">
      <AUDIT_ACTN type="CHAR"/>
    </PSCAMA>
  </FieldTypes>
  <MsgData>
    <Transaction>
      <PERSON class="R">
        <EMPLID>KU0001</EMPLID>
        <NAME>Núñez, Ana</NAME>
        <COMPANY>UNI</COMPANY>
        <STATUS>A</STATUS>
      </PERSON>
      <PSCAMA class="R">
        <AUDIT_ACTN>C</AUDIT_ACTN>
      </PSCAMA>
    </Transaction>
    <Transaction>
      <PERSON class="R">
        <EMPLID>KU0002</EMPLID>
        <NAME>Okafor, Ben</NAME>
        <COMPANY>UNI</COMPANY>
        <STATUS>T</STATUS>
      </PERSON>
      <PSCAMA class="R">
        <AUDIT_ACTN>C</AUDIT_ACTN>
      </PSCAMA>
    </Transaction>
    <Transaction>
      <PERSON class="R">
        <EMPLID>KU0003</EMPLID>
        <NAME>Li, Mei "May"</NAME>
        <COMPANY>MED</COMPANY>
        <STATUS>A</STATUS>
      </PERSON>
      <PSCAMA class="R">
        <AUDIT_ACTN>C</AUDIT_ACTN>
      </PSCAMA>
    </Transaction>
  </MsgData>
</PERSON_SYNC>
