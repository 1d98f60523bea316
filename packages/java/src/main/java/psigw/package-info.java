/**
 * A PeopleSoft Integration Broker for your tests. Start at {@link psigw.PsigwTest}.
 *
 * <p>The manual's page "The harness" says what each key of a stub, a fault and an expectation means.
 */
package psigw;
