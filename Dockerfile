FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY operator operator
RUN python -m venv --without-pip /opt/trimtab \
 && pip --python /opt/trimtab/bin/python install --no-cache-dir -c constraints.txt .

FROM python:3.13-slim
COPY --from=build /opt/trimtab /opt/trimtab
ENV PATH=/opt/trimtab/bin:$PATH
USER 65532:65532
ENTRYPOINT ["trimtab"]
CMD ["operator"]
