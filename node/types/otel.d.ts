import type { TracerProvider } from '@opentelemetry/api';
import type { Client } from './index.js';

/**
 * Puts each of the client's runs in a span, which is current inside the task, and returns the
 * client. The default provider is the global one.
 */
export function instrument(client: Client, tracerProvider?: TracerProvider): Client;
