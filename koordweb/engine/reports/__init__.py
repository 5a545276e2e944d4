"""What pages, the REST API and `koordweb analyze` show. These field names are the public JSON."""
