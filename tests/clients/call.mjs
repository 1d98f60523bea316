// Calls the service at the WSDL URL in the first argument, and prints a reply and a fault as JSON.
import process from "node:process";
import soap from "soap";

const client = await soap.createClientAsync(process.argv[2]);
const [order] = await client.ORDER_GETAsync({ Id: "AB1234" });
const fault = await client.ORDER_GETAsync({ Id: "wrong" }).catch((error) => error.root.Envelope.Body.Fault);
process.stdout.write(JSON.stringify({ order, fault }));
