import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import { describeProblem } from "../problems.ts";

export const openAiErrorSchema = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
});

interface OpenAiErrorResponse {
  readonly status: number;
  readonly body: z.infer<typeof openAiErrorSchema>;
}

export function sendOpenAiError(error: Error, request: FastifyRequest, reply: FastifyReply): void {
  const { status, body } = toOpenAiError(error, request);
  // The provider call has already been retried here, so OpenAI's clients are told not to retry it again.
  if (error instanceof ProviderError) reply.header("x-should-retry", "false");
  reply.status(status).send(body);
}

export function toOpenAiError(error: Error, request: FastifyRequest): OpenAiErrorResponse {
  const problem = describeProblem(error, request);
  const isUnknown = problem.code === "unknown_model";
  const status = isUnknown ? 404 : problem.status === 422 ? 400 : problem.status;
  const type = status === 429 ? "rate_limit_error" : status < 500 ? "invalid_request_error" : "server_error";
  const param = isUnknown ? "model" : problem.faults[0]?.where || null;
  const code = isUnknown ? "model_not_found" : problem.code;
  return { status, body: { error: { message: problem.detail, type, param, code } } };
}
