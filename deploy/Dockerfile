# `make image` pushes the same image with no Docker engine.
# The context is what deploy/image-root makes: the binary, the libraries it loads and the CA certificates.
#
#   deploy/image-root target/release/pintle target/image
#   docker build --file deploy/Dockerfile --tag pintle:0.2.0 target/image
FROM scratch
COPY . /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/pintle"]
CMD ["run"]
