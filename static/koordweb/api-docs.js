const api = document.getElementById("api");

SwaggerUIBundle({
  domNode: api,
  url: api.dataset.schema,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // The default sends the schema's address to a public validator.
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = api.dataset.csrf;
    return request;
  },
});
