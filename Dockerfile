# The build context is a folder with static Linux builds of both programs: see hack/image.sh.
FROM scratch
COPY manager mall /
USER 65532:65532
ENTRYPOINT ["/manager"]
