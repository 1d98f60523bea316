#!/usr/bin/env bash
# One request to each connector of the demo catalog. It needs psigw on the PATH.
# It starts a gateway of its own, unless it is given one's URL, such as http://127.0.0.1:8000.
set -euo pipefail

# psigw.sh is on the PATH with the wheel or the archive. In a checkout it is found here.
PATH=$PATH:$(dirname "$0")/../packages/shell
# shellcheck source=packages/shell/psigw.sh
source psigw.sh
(($#)) || psigw_start --config "$(dirname "$0")/demo.toml"

gateway=${1:-$PSIGW_URL}/PSIGW
person='<PERSON><EMPLID>KU0007</EMPLID></PERSON>'

post() {
  curl -sS -w '\n\n' -H 'Content-Type: text/xml' "$@"
}

echo '# Credentials in headers'
post "$gateway/HttpListeningConnector" -H 'From: PAYROLL' -H 'OperationName: PERSON_SYNC.v1' -d "$person"

echo '# Credentials in an IBRequest wrapper'
post "$gateway/HttpListeningConnector" -d "<IBRequest>
  <ExternalOperationName>PERSON_SYNC.v1</ExternalOperationName>
  <From><RequestingNode>PAYROLL</RequestingNode></From>
  <ContentSections><ContentSection><Data><![CDATA[$person]]></Data></ContentSection></ContentSections>
</IBRequest>"

echo '# Credentials in the query, and a compressed body'
psigw encode <<<"$person" | post "$gateway/HttpListeningConnector?From=PAYROLL&Operation=PERSON_SYNC.v1" --data-binary @-

echo '# PeopleSoft to PeopleSoft, in MIME'
psigw send "$gateway/PeopleSoftListeningConnector" --from PSFT_FIN --password demo --operation PERSON_SYNC.v1

echo '# SOAP'
post "$gateway/PeopleSoftServiceListeningConnector" -H 'SOAPAction: GET_BALANCE.v1' \
  -d "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body>$person</s:Body></s:Envelope>"

echo '# REST'
curl -sS -w '\n\n' "$gateway/RESTListeningConnector/PSFT_HR/EMPLOYEE.v1/employee/KU0007"

echo '# A mistake: HTTP 200, with the error inside and the explanation in a header'
post -i "$gateway/HttpListeningConnector" -H 'From: PAYROLL' -H 'OperationName: person_sync.v1' -d "$person"
