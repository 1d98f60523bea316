// Creates, finds, updates and gets a person through the WSDL in the first argument, and prints the replies as JSON.
import process from "node:process";
import soap from "soap";

const client = await soap.createClientAsync(process.argv[2]);
const [created] = await client.CI_PERSON_CAsync({
  EMPLID: "NEXT",
  NAME: "Made by Node",
  PHONE: [{ PHONE_TYPE: "HOME", PHONE: "1" }, { PHONE_TYPE: "WORK", PHONE: "2" }],
});
const { EMPLID } = created.detail.PERSON;
const [found] = await client.CI_PERSON_FAsync({ NAME: "Made by N" });
await client.CI_PERSON_UPAsync({ EMPLID, FTE: 0.5, PHONE: [{ attributes: { CINodeAction: "delete" }, PHONE_TYPE: "HOME" }] });
const [person] = await client.CI_PERSON_GAsync({ EMPLID });
process.stdout.write(JSON.stringify({ created, found, person }));
