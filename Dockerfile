# Debian, not Alpine: onnxruntime's prebuilt binaries need glibc.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
COPY examples examples
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
ENV NODE_ENV=production HF_HOME=/data/huggingface
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json /app/
COPY config /app/config
COPY examples /app/examples
COPY templates /app/templates
# A new volume takes its owner from the folder that it is mounted on.
RUN chmod +x /app/dist/main.js && ln -s /app/dist/main.js /usr/local/bin/tunesmith \
  && install -d -o node -g node /data /data/huggingface /project

# The data folder, tunesmith.yaml and downloaded models all live here.
USER node
WORKDIR /data
VOLUME /data
EXPOSE 7463
HEALTHCHECK --interval=10s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:7463/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["tunesmith"]
CMD ["serve", "--host", "0.0.0.0"]
