# Someone else's image: it knows DRAGON's files, and nothing of this kit.
FROM localhost/dragon-kit-slim
RUN useradd user && touch /tmp/left-by-the-build
COPY constant.py /
USER user
ENTRYPOINT ["python", "/constant.py"]
